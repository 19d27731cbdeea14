import asyncio
import gzip
import shutil

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from skill_registry_server.core.clock import Clock
from skill_registry_server.core.errors import StartupError
from skill_registry_server.db import migrate as migrations
from skill_registry_server.db.backup import back_up, restore
from skill_registry_server.db.database import Database
from skill_registry_server.db.migrate import migrate
from skill_registry_server.db.tables import all_tables


def run(url, operation, *arguments):
    async def main():
        db = Database(url, Clock())
        try:
            return await operation(db, *arguments)
        finally:
            await db.close()

    return asyncio.run(main())


async def sql(db, statement):
    async with db.transaction() as session:
        result = await session.execute(sa.text(statement))
        return result.scalars().all() if statement.startswith("SELECT") else None


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
def test_the_migrations_give_the_schema_of_the_models(database_url):
    def drift(connection):
        options = {"compare_type": True, "include_name": lambda name, *_: "alembic" not in str(name)}
        return compare_metadata(MigrationContext.configure(connection, opts=options), all_tables())

    async def compare(db):
        async with db.transaction() as session:
            return await (await session.connection()).run_sync(drift)

    assert run(database_url, compare) == []


@pytest.fixture(params=["postgres", "sqlite"])
def empty_database(request, postgres, tmp_path):
    names = iter("abc")
    if request.param == "postgres":
        return postgres.create_database
    return lambda: f"sqlite:///{tmp_path / next(names)}.db"


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Switches to a release that has the first migration, and one that adds a table for each argument."""
    original = migrations.FOLDER

    def switch(*breaking):
        folder = tmp_path / f"release-{len(breaking)}"
        (folder / "versions").mkdir(parents=True, exist_ok=True)
        shutil.copy(original / "env.py", folder)
        shutil.copy(next(original.glob("versions/0001_*.py")), folder / "versions")
        for number, breaks in enumerate(breaking, 2):
            (folder / "versions" / f"{number:04}_add.py").write_text(
                "from alembic import op\n"
                f"revision, down_revision, breaking = '{number:04}', '{number - 1:04}', {breaks}\n"
                f"def upgrade(): op.execute('CREATE TABLE added_{number} (note TEXT)')\n"
            )
        monkeypatch.setattr(migrations, "FOLDER", folder)

    return switch


def test_older_releases_start_until_a_migration_is_breaking(empty_database, release):
    url = empty_database()
    release()
    run(url, migrate)
    run(url, sql, "DROP TABLE alembic_head")  # as release 0.1.0 leaves it

    release(False)
    run(url, migrate)
    assert run(url, sql, "SELECT * FROM alembic_version") == ["0001"]
    release()
    run(url, migrate)
    assert run(url, sql, "SELECT * FROM alembic_head") == ["0002"]

    release(False, True, False)
    run(url, migrate)
    release(False, True)
    run(url, migrate)
    release(False)
    with pytest.raises(StartupError, match="schema 0003, from a later release"):
        run(url, migrate)


@pytest.mark.parametrize("taken_by", ["this release", "0.1.0"])
def test_a_backup_of_an_added_table_restores(taken_by, empty_database, release, tmp_path):
    source, target, file = empty_database(), empty_database(), tmp_path / "backup"
    release(False)
    run(source, migrate)
    run(source, sql, "INSERT INTO added_2 VALUES ('kept')")
    run(source, back_up, file)
    if taken_by == "0.1.0":
        lines = gzip.decompress(file.read_bytes()).replace(b'"schema":"0002"', b'"schema":"0001"')
        lines += b'{"table":"alembic_head","columns":["version_num"]}\n["0002"]\n'
        file.write_bytes(gzip.compress(lines))

    release(False, False)
    run(target, restore, file, None)
    assert run(target, sql, "SELECT * FROM added_2") == ["kept"]
    assert run(target, sql, "SELECT * FROM alembic_head") == ["0003"]
    assert run(target, sql, "SELECT * FROM alembic_version") == ["0001"]
