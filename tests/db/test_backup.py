import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables import all_tables
from tests.support.command_line import in_a_process
from tests.support.world import ok


def contents(world):
    tables = [table for table in all_tables().tables.values() if table.name not in ("workers", "leases")]
    return {table.name: sorted(map(repr, world.server.query(sa.select(table)))) for table in tables}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_backup_carries_everything_to_postgres(start, database_url, postgres, tmp_path):
    old, file, target = start(), tmp_path / "registry.backup", postgres.create_database()
    ok(
        old.author.put(
            "/v1/teams/shop/secrets/orders", json={"value": "a secret value", "hosts": ["127.0.0.1"]}
        )
    )
    executor = {"url": f"{old.executor.url}/orders", "auth": {"secret": "orders"}}
    old.publish(executor=executor, permission_level="write", requires_approval=False, notes="发票")
    answer = ok(old.agent.invoke("order_status", {"order_id": "a\0b"}, key="k"))
    before = contents(old)

    assert in_a_process("backup", file, database_url=database_url).returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists" in in_a_process("backup", file, database_url=database_url).stderr
    assert "SECRET_KEY" in in_a_process("restore", file, database_url=target, secret_key="x" * 32).stderr
    cut_short = tmp_path / "cut-short"
    cut_short.write_bytes(file.read_bytes()[:-20])
    assert "damaged" in in_a_process("restore", cut_short, database_url=target).stderr
    assert in_a_process("restore", file, database_url=target).returncode == 0
    assert "in use" in in_a_process("restore", file, database_url=target).stderr

    new = start(database_url=target)
    assert contents(new) == before
    agent = new.client(token=old.agent.token)
    assert ok(agent.invoke("order_status", {"order_id": "a\0b"}, key="k")) == answer
    ok(agent.invoke("order_status"))
    assert new.executor.requests[-1].headers["Authorization"] == "Bearer a secret value"
