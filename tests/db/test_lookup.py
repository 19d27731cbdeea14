"""Pages that are found by index hold the same calls as a plain filter of the whole log."""

import itertools
import random

import pytest
import sqlalchemy as sa

from skill_registry_server.core.ids import new_id
from skill_registry_server.db.tables.calls import CallRow
from tests.support.world import ok

OWNED = ["order_a", "order_b", "order_c", "order_d", "order_e"]
VALUES = {
    "key": [*OWNED, "other"],
    "caller": ["author", "agent", "third"],
    "code": ["ok", "ok", "executor_failed"],
    "source": ["agent", "agent", "trial", "probe"],
    "version": ["1.0.0", "2.0.0"],
    "trace_id": ["one", "two"],
}
FILTERS = {
    "key": "order_b",
    "caller": "agent",
    "code": "executor_failed",
    "source": "trial",
    "version": "2.0.0",
    "trace_id": "two",
}
PARAMETERS = {"key": "skill", "caller": "agent"}


@pytest.mark.both_databases
def test_every_pair_of_filters_pages_through_the_right_calls(world):
    for skill in OWNED:
        world.register(skill)
    clock, choose = world.server.clock, random.Random(1).choice
    rows = [
        {"id": new_id(clock.time() - age), "at": clock.now(), "duration_ms": 1}
        | {column: choose(values) for column, values in VALUES.items()}
        for age in range(60)
    ]
    world.server.run(world.server.registry.db.write(sa.insert(CallRow).values(rows)))
    readable = {
        world.ops: rows,
        world.author: [row for row in rows if row["key"] in OWNED or row["caller"] == "author"],
        world.agent: [row for row in rows if row["caller"] == "agent"],
    }
    for reader, pair in itertools.product(readable, [(), *itertools.combinations(FILTERS.items(), 2)]):
        query = {"limit": 3} | {PARAMETERS.get(column, column): value for column, value in pair}
        first = ok(reader.get("/v1/calls", params=query))
        calls = first["items"]
        if first["next_cursor"]:
            rest = query | {"limit": 100, "cursor": first["next_cursor"]}
            calls += ok(reader.get("/v1/calls", params=rest))["items"]
        expected = [
            row["id"] for row in readable[reader] if row["source"] != "probe" and set(pair) <= row.items()
        ]
        assert [call["invocation_id"] for call in calls] == expected, (reader.name, pair)
