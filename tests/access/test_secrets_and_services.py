import base64

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from skill_registry_server.db.tables import all_tables
from tests.support.executor import Reply
from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


VALUE = 'user:s3cret/"value"'
SECRET = "/v1/teams/shop/secrets/orders"


def publish_with_secret(world, value=VALUE, **auth):
    ok(world.author.put(SECRET, json={"value": value, "hosts": ["127.0.0.1"]}))
    world.publish(executor={"url": f"{world.executor.url}/orders", "auth": {"secret": "orders", **auth}})


@pytest.mark.parametrize(
    ("auth", "header", "sent"),
    [
        ({}, "Authorization", f"Bearer {VALUE}"),
        ({"scheme": "basic"}, "Authorization", f"Basic {base64.b64encode(VALUE.encode()).decode()}"),
        ({"scheme": "header", "header": "X-Key"}, "X-Key", VALUE),
    ],
)
def test_a_secret_reaches_the_executor_and_nobody_else(world, auth, header, sent):
    publish_with_secret(world, **auth)
    seen = [world.author.get("/v1/secrets").text]
    for status in (200, 400):
        world.executor.on(
            "/orders", lambda request, status=status: Reply({"got": request.headers[header]}, status)
        )
        seen.append(world.agent.invoke("order_status").text)
        assert "[secret]" in seen[-1]
    assert world.executor.requests[-1].headers[header] == sent
    seen += [str(world.server.query(sa.select(table))) for table in all_tables().tables.values()]
    assert "s3cret" not in str(seen)
    assert sent.split()[-1] not in str(seen)


def test_an_executor_can_verify_the_signature_and_a_rotation_needs_no_version(world):
    publish_with_secret(world, scheme="signature")
    rotated = "whsec_" + base64.b64encode(b"a new key of some length").decode()
    ok(world.author.put(SECRET, json={"value": rotated}))
    ok(world.agent.invoke("order_status", {"order_id": "A-1"}))
    request = world.executor.requests[-1]
    assert Webhook(rotated).verify(request.body, dict(request.headers)) == {"order_id": "A-1"}


def test_a_secret_goes_only_to_its_hosts_and_serves_only_its_team(world):
    publish_with_secret(world)
    other = world.principal("other", ["author"], ["logistics"])
    assert other.put(SECRET, json={"value": VALUE}).status_code == 403
    executor = {"url": f"{world.executor.url}/theirs", "auth": {"secret": "orders"}}
    record = world.approve(world.register("track_parcel", by=other, executor=executor))
    assert refusal(other.post(f"{version_path(record)}/try")) == (502, "executor_failed")
    assert refusal(other.post(f"{version_path(record)}/publish")) == (409, "executor_not_ready")

    ok(world.author.put(SECRET, json={"value": VALUE, "hosts": ["*.orders.invalid"]}))
    assert refusal(world.agent.invoke("order_status")) == (502, "executor_failed")
    assert world.executor.requests == []


def test_moving_a_service_is_one_audited_change(world):
    def bind(path, team="shop"):
        ok(world.ops.put("/v1/services/orders", json={"url": world.executor.url + path, "teams": [team]}))

    bind("/old/")
    world.publish(executor={"service": "orders", "path": "/status"})
    ok(world.agent.invoke("order_status"))
    bind("/new")
    ok(world.agent.invoke("order_status"))
    bind("/new", team="logistics")
    assert refusal(world.agent.invoke("order_status")) == (502, "executor_failed")
    assert [request.path for request in world.executor.requests] == ["/old/status", "/new/status"]
    assert len(world.events(type="service.bound")) == 3


def test_a_reserved_domain_admits_only_its_teams_and_hosts(world):
    waiting = world.approve(world.register("get_balance", domain="payments"))
    world.publish(domain="orders")
    assert refusal(world.ops.put("/v1/domains/orders", json={"teams": ["logistics"]})) == (
        409,
        "domain_in_use",
    )

    ok(world.ops.put("/v1/domains/payments", json={"teams": ["payments"], "hosts": ["*.pay.invalid"]}))
    assert refusal(world.author.post(f"{version_path(waiting)}/publish")) == (403, "domain_reserved")
    payments = world.principal("payments-author", ["author"], ["payments"])
    assert refusal(payments.post("/v1/skills", json=world.manifest("get_card", domain="payments"))) == (
        403,
        "domain_reserved",
    )
    world.register("get_card", by=payments, domain="payments", executor={"url": "https://cards.pay.invalid/"})
