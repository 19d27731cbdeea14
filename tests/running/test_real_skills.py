"""Skills and calls that other people wrote: the BFCL live set."""

import pytest

from tests.support.data import json_lines
from tests.support.world import ok


def batch(client, action, items):
    results = []
    for start in range(0, len(items), 500):
        body = {"action": action, "items": items[start : start + 500]}
        results += ok(client.post("/v1/batch", json=body, timeout=240))["results"]
    assert [result for result in results if result["status"] >= 400] == []
    return [result["body"] for result in results]


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
def test_every_skill_publishes_and_every_call_reaches_its_executor(shared_data, world):
    folder = shared_data / "routing" / "bfcl_live"
    skills, calls = json_lines(folder / "skills.jsonl"), json_lines(folder / "calls.jsonl")
    assert (len(skills), len(calls)) == (515, 332)

    manifests = [
        world.manifest(skill["id"], description=skill["description"], parameters=skill.get("parameters"))
        for skill in skills
    ]
    records = batch(world.author, "register", manifests)
    named = [{"id": record["id"], "version": record["version"]} for record in records]
    reviews = [
        name | {"decision": "approve", "source_hash": record["source_hash"]}
        for name, record in zip(named, records, strict=True)
    ]
    batch(world.reviewer, "review", reviews)
    batch(world.author, "publish", named)
    reader = world.principal("reader", grants=[{"skills": "*", "max_level": "read"}])
    assert reader.listed().keys() == {skill["id"] for skill in skills}

    for call in calls:
        answer = ok(reader.invoke(call["skill"], call["arguments"]))
        received = world.executor.requests[-1]
        assert (received.path, answer["data"]) == (f"/{call['skill']}", {"echo": received.json})
        # Defaults may have been added, and nothing else changed.
        assert received.json.items() >= call["arguments"].items()
    assert len(world.executor.requests) == len(calls)
