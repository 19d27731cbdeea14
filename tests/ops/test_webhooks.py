from standardwebhooks import Webhook

from tests.support.executor import Reply
from tests.support.servers import eventually
from tests.support.world import ok


def test_a_team_gets_its_own_events_signed_in_order_and_once_across_replicas(start):
    world = start()
    start()
    ok(world.author.put("/v1/teams/shop", json={"contact": "#shop"}))
    subscription = {"url": world.executor.on("/hook", {}), "events": ["review.requested", "skill"]}
    assert world.author.post("/v1/webhooks", json=subscription).status_code == 403
    secret = ok(world.author.post("/v1/webhooks", json=subscription | {"team": "shop"}), 201)["secret"]
    world.publish("track_parcel", by=world.principal("other", ["author"], ["logistics"]))
    world.publish()

    eventually(lambda: len(world.executor.requests) >= 2)
    events = [
        Webhook(secret).verify(request.body, dict(request.headers)) for request in world.executor.requests
    ]
    assert [(event["type"], event["data"]["subject"], event["data"]["contact"]) for event in events] == [
        ("review.requested", "order_status", "#shop"),
        ("skill.published", "order_status", "#shop"),
    ]
    assert secret not in world.author.get("/v1/webhooks").text


def test_an_event_is_retried_and_at_last_given_up(world, monkeypatch):
    monkeypatch.setattr("app.ops.deliveries.MAX_ATTEMPTS", 2)
    replies = [Reply(status=500), Reply(status=500), Reply(status=500), {}]
    url = world.executor.on("/hook", lambda _: replies.pop(0))
    ok(world.ops.post("/v1/webhooks", json={"url": url, "events": ["skill.published"]}), 201)
    world.publish("get_a")
    world.publish("get_b")
    eventually(lambda: world.server.clock.advance(1) or not replies)
    assert [request.json["data"]["subject"] for request in world.executor.requests] == ["get_a"] * 2 + [
        "get_b"
    ] * 2
    assert ok(world.ops.get("/v1/webhooks"))["items"][0]["given_up"] == 1
