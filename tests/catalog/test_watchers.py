"""Long polls and streams sleep until a change concerns them."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_registry_server.catalog import list_body
from skill_registry_server.catalog.entries import Breaker, Circuit
from skill_registry_server.catalog.views import Views
from tests.support.servers import eventually
from tests.support.world import ok

EVENTS = {"Accept": "text/event-stream"}


def waiting(world):
    return list(world.server.registry.watchers._waiting)


@pytest.fixture
def long_poll(world):
    """Starts a long poll, and returns once it sleeps."""

    def start(agent):
        held, before = {"If-None-Match": agent.get("/v1/me/skills").headers["etag"]}, len(waiting(world))
        response = pool.submit(agent.get, "/v1/me/skills?wait=25", headers=held)
        eventually(lambda: len(waiting(world)) > before)
        return response

    with ThreadPoolExecutor() as pool:
        yield start
        world.server.registry.draining = True


def test_a_change_wakes_only_those_whom_it_concerns(world, long_poll):
    bystander = long_poll(world.principal("bystander", grants=[{"skills": "stock_*"}]))
    asleep = waiting(world)
    concerned = long_poll(world.principal("concerned", grants=[{"skills": "order_*"}]))
    world.publish("order_status")
    assert [skill["id"] for skill in ok(concerned.result())["skills"]] == ["order_status"]
    assert waiting(world) == asleep and not bystander.done()

    world.grant("bystander", {"skills": "order_status"})
    assert [skill["id"] for skill in ok(bystander.result())["skills"]] == ["order_status"]


def test_an_idle_stream_does_not_look_at_its_view(world, monkeypatch):
    watchers, looks, get = world.server.registry.watchers, [], Views.get
    rounds, wake_due = [], watchers._wake_due
    monkeypatch.setattr("skill_registry_server.catalog.watchers.TICK_SECONDS", 0.01)
    monkeypatch.setattr(Views, "get", lambda *args: looks.append(args) or get(*args))
    monkeypatch.setattr(watchers, "_wake_due", lambda changed: rounds.append(changed) or wake_due(changed))
    with world.agent.stream("GET", "/mcp", headers=EVENTS):
        eventually(lambda: waiting(world) and rounds[-2:] == [False, False])
        settled, so_far = len(looks), len(rounds)
        eventually(lambda: len(rounds) > so_far + 3)
        assert len(looks) == settled > 0


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_token_that_ends_takes_its_stream_and_long_poll_with_it(world, long_poll, ending):
    issued = ok(
        world.admin.post(f"/v1/principals/{world.agent.name}/tokens", json={"expires_in_seconds": 600}), 201
    )
    agent = world.client(world.agent.name, issued["token"])
    poll = long_poll(agent)
    with agent.stream("GET", "/mcp", headers=EVENTS) as stream:
        eventually(lambda: len(waiting(world)) == 2)
        if ending == "revoked":
            ok(world.admin.delete(f"/v1/principals/agent/tokens/{issued['id']}"))
        else:
            world.server.registry.clock.advance(601)
        assert b"data:" not in stream.read()
        assert poll.result(10).status_code == 401


def test_so_does_a_jwt_that_expires(start, provider):
    world = start(**provider.settings)
    ok(world.admin.post(f"/v1/principals/{world.agent.name}/identities", json={"subject": "subject-1"}))
    agent = world.client(token=provider.jwt(exp=int(time.time()) + 3600))
    with ThreadPoolExecutor() as pool, agent.stream("GET", "/mcp", headers=EVENTS, timeout=5) as stream:
        poll = pool.submit(agent.get, "/v1/me/skills?wait=10", headers={"If-None-Match": "*"})
        eventually(lambda: len(waiting(world)) == 2)
        # A stream takes up its principal's new state, and must keep the expiry.
        world.publish("order_status")
        world.grant(world.agent.name, {"skills": "order_*"})
        chunks = stream.iter_bytes()
        assert any(b"list_changed" in chunk for chunk in chunks)
        world.server.registry.clock.advance(3601)
        assert poll.result().status_code == 401
        assert b"data:" not in b"".join(chunks)


def test_a_long_poll_ends_when_a_breakers_cooldown_does(world, long_poll):
    world.publish("order_status")
    catalog = world.server.registry.catalog

    async def trip():
        catalog.skills.set_circuit(
            Breaker(catalog.skills.live()[0]), Circuit(catalog.clock.time() + 600, 600)
        )

    world.server.run(trip())
    poll = long_poll(world.agent)
    catalog.clock.advance(601)
    assert [skill["id"] for skill in ok(poll.result(10))["skills"]] == ["order_status"]


def test_a_long_list_is_sent_in_pieces_and_reads_the_same(start, monkeypatch):
    world, other = start(), start()
    for name in ("order_status", "order_lines", "order_total"):
        world.publish(name)
    rpc = {"jsonrpc": "2.0", "id": "a\0b", "method": "tools/list"}

    def lists(url):
        responses = world.agent.get(f"{url}/v1/me/skills"), world.agent.post(f"{url}/mcp", json=rpc)
        return [(each.json(), each.headers.get("etag"), each.headers["content-length"]) for each in responses]

    whole = lists(world.url)
    monkeypatch.setattr(list_body, "_SHORT_BYTES", 0)
    monkeypatch.setattr(list_body, "_CHUNK_BYTES", 1)
    monkeypatch.delattr(list_body.ListBody, "text")
    assert lists(other.url) == whole
    assert len(whole[1][0]["result"]["tools"]) == 4
