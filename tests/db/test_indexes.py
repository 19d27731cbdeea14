import asyncio

import pytest
import sqlalchemy as sa

from skill_registry_server.db import indexes
from skill_registry_server.db.indexes import build_indexes
from skill_registry_server.db.migrate import migrate
from tests.db.test_migrations import run, sql

INSERT = "INSERT INTO calls (id, at, key, caller, source, code) VALUES ('{}', now(), 'k', 'c', 'agent', 'ok')"
VALID = "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indisvalid AND pg_table_is_visible(indrelid) ORDER BY 1"
WAITING = "SELECT 1 FROM pg_stat_progress_create_index WHERE phase LIKE 'waiting%'"


async def start_build(db):
    building = asyncio.create_task(build_indexes(db))
    while not await sql(db, WAITING):
        assert not building.done(), building.result()
        await asyncio.sleep(0.02)
    return building


@pytest.mark.parametrize("interrupted", [False, True])
def test_large_tables_are_indexed_later_while_they_take_writes(
    postgres, database_url, monkeypatch, interrupted
):
    async def build_beside_writes(db):
        async with db.transaction() as slow_write:
            await slow_write.execute(sa.text(INSERT.format("slow")))
            building = await start_build(db)
            await asyncio.wait_for(sql(db, INSERT.format("meanwhile")), 20)
            if interrupted:
                await sql(db, "SELECT pg_terminate_backend(pid) FROM pg_stat_progress_create_index")
                await asyncio.gather(building, return_exceptions=True)
        await (build_indexes(db) if interrupted else building)

    expected, url = run(database_url, sql, VALID), postgres.create_database()
    monkeypatch.setattr(indexes, "SMALL_TABLE_BYTES", 0)
    run(url, migrate)
    assert set(run(url, sql, VALID)) < set(expected)
    run(url, build_beside_writes)
    assert run(url, sql, VALID) == expected
