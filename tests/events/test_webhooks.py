from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from skill_registry_server.db.backup import back_up
from skill_registry_server.db.tables.webhooks import DeliveryRow, WebhookRow
from skill_registry_server.events import deliveries
from tests.support.command_line import in_a_process
from tests.support.executor import Reply
from tests.support.servers import eventually
from tests.support.world import ok, refusal


class Hook:
    """A webhook for changes to teams. `replies` has its answer to the events of each team."""

    def __init__(self, world, path="/hook", events=("team",), **replies):
        self.world, self.path, self.replies = world, path, replies
        url = world.executor.on(path, self._answer)
        self.id = ok(world.ops.post("/v1/webhooks", json={"url": url, "events": events}), 201)["id"]
        self.url = f"/v1/webhooks/{self.id}"

    def _answer(self, request):
        reply = self.replies.get(request.json["data"]["subject"], {})
        return reply(request) if callable(reply) else reply

    def got(self):
        return [request.json["data"]["subject"] for request in self.world.executor.got(self.path)]

    def ids(self):
        return [request.headers["webhook-id"] for request in self.world.executor.got(self.path)]

    def record(self):
        return next(each for each in ok(self.world.ops.get("/v1/webhooks"))["items"] if each["id"] == self.id)

    def undelivered(self, **query):
        return ok(self.world.ops.get(f"{self.url}/deliveries", params=query))["items"]

    def wait_for_attempts(self, *attempts):
        eventually(lambda: tuple(each["attempts"] for each in self.undelivered()) == attempts)


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("skill_registry_server.jobs.WEBHOOK_POLL_SECONDS", 0.02)


def happen(world, *teams):
    for team in teams:
        ok(world.admin.put(f"/v1/teams/{team}", json={"contact": f"#{team}"}))


def execute(world, *statements):
    async def run():
        async with world.server.registry.db.transaction() as session:
            for statement in statements:
                await session.execute(statement)

    world.server.run(run())


def skip_the_wait(world, **values):
    waiting = sa.update(DeliveryRow).where(DeliveryRow.due_at.is_not(None))
    execute(world, waiting.values(due_at=datetime(2000, 1, 1, tzinfo=UTC), **values))


def seconds_until(moment):
    return (datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds()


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


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
def test_a_refused_event_holds_up_no_other_and_is_kept_until_it_is_sent_again(world):
    hook = Hook(world, a=Reply(status=400))
    notices = Hook(world, "/notices", events=["webhook.delivery_failed"])
    happen(world, "a", "b", "c")
    eventually(lambda: len(hook.got()) >= 3)
    assert hook.got()[:3] == ["a", "b", "c"]

    waits = []
    for attempts in range(1, 11):
        hook.wait_for_attempts(attempts)
        waits.append(seconds_until(hook.record()["retry_at"]))
        skip_the_wait(world)
    assert waits == sorted(waits)
    assert timedelta(days=3) < timedelta(seconds=sum(waits)) < timedelta(days=4)

    [failed] = eventually(lambda: hook.undelivered(status="failed"))
    revision = failed["event"]["revision"]
    assert (failed["event"]["subject"], failed["attempts"], failed["last_error"]) == ("a", 11, "status 400")
    assert hook.undelivered(status="pending") == []
    assert [hook.record()[name] for name in ("pending", "failed", "given_up")] == [0, 1, 1]
    [notice] = eventually(lambda: world.executor.got(notices.path))
    assert notice.json["data"]["details"]["revision"] == revision

    hook.replies.clear()
    assert world.ops.post(f"{hook.url}/resend", json={"revisions": [revision, 999]}).status_code == 404
    assert ok(world.ops.post(f"{hook.url}/resend", json={"revisions": [revision]})) == {"queued": 1}
    hook.wait_for_attempts()
    assert hook.got() == ["a", "b", "c"] + ["a"] * 11
    assert hook.ids().count(failed["message_id"]) == 12


def test_a_slow_receiver_delays_no_other_and_a_slow_retry_no_new_event(world):
    slow, other = Hook(world, "/slow", a=world.executor.hang), Hook(world, a=Reply(status=500))
    happen(world, "a")
    other.wait_for_attempts(1)
    other.replies["a"] = world.executor.hang
    skip_the_wait(world)
    eventually(lambda: (slow.got(), other.got()) == (["a"], ["a", "a"]))
    happen(world, "b")
    eventually(lambda: "b" in other.got())
    assert (slow.got(), slow.record()["last_error"]) == (["a"], None)
    assert deliveries.TIMEOUT_SECONDS >= 15


def test_retries_are_spread_out(world):
    hook = Hook(world, **dict.fromkeys("abcdef", Reply(status=500)))
    happen(world, *"abcdef")
    hook.wait_for_attempts(*[1] * 6)
    skip_the_wait(world, attempts=4)
    hook.wait_for_attempts(*[5] * 6)
    hours = sorted(seconds_until(each["due_at"]) / 3600 for each in hook.undelivered())
    assert 1.99 < hours[0] < hours[-1] - 0.01 < 2.4


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_pauses_the_receiver(world, status):
    busy, other = Hook(world, "/busy", a=Reply(status=status, headers={"Retry-After": 900})), Hook(world)
    happen(world, "a", "b")
    eventually(lambda: other.got() == ["a", "b"])
    busy.wait_for_attempts(1, 0)
    assert 880 < seconds_until(busy.undelivered()[0]["due_at"]) <= 900
    happen(world, "c")
    eventually(lambda: "c" in other.got())
    assert busy.got() == ["a"]

    busy.replies.clear()
    assert ok(world.ops.post(f"{busy.url}/resend")) == {"queued": 3}
    eventually(lambda: busy.got() == ["a", "a", "b", "c"])


def test_410_disables_a_webhook_and_enabling_it_loses_nothing(world):
    gone, other = Hook(world, "/gone", a=Reply(status=410)), Hook(world)
    happen(world, "a", "b")
    assert eventually(lambda: gone.record()["disabled_reason"]) == "it answered 410 Gone"
    assert [event["subject"] for event in world.events(type="webhook.disabled")] == [gone.id]
    skip_the_wait(world)
    happen(world, "c")
    eventually(lambda: "c" in other.got())
    assert gone.got() == ["a"]
    assert refusal(world.ops.post(f"{gone.url}/resend")) == (409, "webhook_disabled")
    # A replica of 0.1.0 sends to every webhook whose `retry_at` is null or past.
    paused = sa.select(WebhookRow.id).where(WebhookRow.retry_at > datetime.now(UTC) + timedelta(days=3650))
    assert world.server.query(paused) == [(gone.id,)]

    gone.replies.clear()
    assert ok(world.ops.post(f"{gone.url}/enable"))["disabled_reason"] is None
    eventually(lambda: sorted(gone.got()) == ["a", "a", "b", "c"])


def test_a_receiver_that_accepts_nothing_for_days_is_disabled(world, monkeypatch):
    monkeypatch.setattr(deliveries, "RETRY_SECONDS", ())
    hook = Hook(world, **dict.fromkeys("abcdefghij", Reply(status=500)))
    happen(world, *"abcdefghij")
    assert eventually(lambda: hook.record()["disabled_reason"]) == "10 events in a row used up their retries"
    assert len(hook.undelivered(status="failed")) == 10
    ok(world.ops.delete(hook.url))
    assert world.server.query(sa.select(DeliveryRow)) == []


def test_a_refused_notice_of_failure_causes_no_further_delivery(world, monkeypatch):
    monkeypatch.setattr(deliveries, "RETRY_SECONDS", ())
    hook = Hook(world, events=["team", "webhook.delivery_failed"], a=Reply(status=500))
    hook.replies[hook.id] = Reply(status=500)
    happen(world, "a")
    eventually(lambda: hook.record()["failed"] == 2)
    happen(world, "b")
    eventually(lambda: "b" in hook.got())
    assert hook.got() == ["a", hook.id, "b"]


def test_an_event_that_0_1_0_is_retrying_is_taken_over_under_the_same_id(world):
    hook = Hook(world)
    in_half_an_hour = datetime.now(UTC) + timedelta(minutes=30)
    execute(world, sa.update(WebhookRow).values(attempts=12, retry_at=in_half_an_hour))
    happen(world, "a", "b")
    eventually(lambda: hook.got() == ["a", "b"])
    assert hook.ids()[0] == f"event_{world.events(type='team')[0]['revision']}"


def test_an_older_copy_of_the_database_keeps_its_deliveries_and_reuses_no_id(start, postgres, tmp_path):
    world, file, older = start(), tmp_path / "backup", postgres.create_database()
    hook = Hook(world, a=Reply(status=500, headers={"Retry-After": 900}))
    happen(world, "a")
    hook.wait_for_attempts(1)
    world.server.run(back_up(world.server.registry.db, file))
    happen(world, "lost")
    eventually(lambda: hook.got() == ["a", "lost"])

    assert in_a_process("restore", file, database_url=older).returncode == 0
    restored = start(database_url=older)
    happen(restored, "b")
    eventually(lambda: hook.got() == ["a", "lost", "b"])
    assert len({request.json["data"]["revision"] for request in world.executor.requests}) == 2
    assert len(set(hook.ids())) == 3
    eventually(lambda: len(ok(restored.admin.get(f"{hook.url}/deliveries"))["items"]) == 1)
    ok(restored.admin.post(f"{hook.url}/resend"))
    eventually(lambda: hook.ids()[3:] == hook.ids()[:1])


def test_a_cursor_that_0_1_0_left_ahead_of_the_log_skips_no_event(world):
    hook = Hook(world)
    execute(world, sa.update(WebhookRow).values(revision=500, disabled_reason="until the event is there"))
    happen(world, "a")
    ok(world.ops.post(f"{hook.url}/enable"))
    eventually(lambda: hook.got() == ["a"])
    assert hook.record()["revision"] == world.events()[-1]["revision"]
