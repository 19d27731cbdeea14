"""What release 0.1.0 stored must open in every later one. Never regenerate the file: add another beside it."""

import gzip
import json
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.command_line import in_a_process
from tests.support.servers import MovableClock
from tests.support.world import ok, version_path

STORED = Path(__file__).with_name("release-0.1.0.jsonl").read_bytes()


def rows(table):
    found = []
    for line in map(json.loads, STORED.splitlines()[1:]):
        if isinstance(line, dict):
            heading = line
        elif heading["table"] == table:
            found.append(dict(zip(heading["columns"], line, strict=True)))
    return found


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_a_database_filled_by_the_first_release_opens_whole(kind, start, postgres, tmp_path):
    url = postgres.create_database() if kind == "postgres" else f"sqlite:///{tmp_path / 'old.db'}"
    (tmp_path / "backup").write_bytes(gzip.compress(STORED))
    # A restore builds the schema that the rows were stored in, fills it, and then migrates.
    assert in_a_process("restore", tmp_path / "backup", database_url=url).returncode == 0
    clock = MovableClock()
    clock.advance(datetime.fromisoformat(rows("events")[-1]["at"]).timestamp() - clock.time())
    world = start(database_url=url, clock=clock)
    admin = world.admin

    assert len(world.events()) == len(rows("events"))
    for row in rows("versions"):
        record = ok(admin.get(version_path({"id": row["key"], "version": row["version"]})))
        assert (record["status"], record["source_hash"]) == (row["status"], row["source_hash"])
        if not record["manifest"]["files"]:
            assert (
                ok(admin.post("/v1/skills?dry_run=true", json=record["manifest"]))["source_hash"]
                == row["source_hash"]
            )
    assert admin.listed().keys() == {
        "check_then_order",
        "order_status",
        "place_order",
        "refund_order",
        "refund-policy",
    }
    assert (
        admin.get(f"/v1/skills/refund-policy/versions/{admin.listed()['refund-policy']}/files/rules.md").text
        == "Thirty days.\n"
    )
    assert ok(admin.get("/v1/skills/order_status/stats"))["calls"] == 1
    assert len(ok(admin.get("/v1/traces/first"))["entries"]) == 3
    assert [item["arguments"] for item in ok(admin.get("/v1/approvals"))["items"]] == [{"order_id": "A-1"}]
    assert [item["state"] for item in ok(admin.get("/v1/breakers"))["items"]] == ["held_open"]

    answer = ok(admin.invoke("place_order", {"order_id": "A-1"}, key="first"))
    assert ok(admin.post("/v1/receipts/verify", json=answer)) == {"valid": True}
    assert world.executor.requests == []
    ok(admin.put("/v1/services/orders", json={"url": world.executor.url, "teams": ["shop"]}))
    ok(admin.invoke("check_then_order", {"order_id": "A-2"}))
    assert [request.headers["Authorization"] for request in world.executor.requests] == [
        "Bearer a secret value"
    ] * 2
