from standardwebhooks import Webhook

from tests.support.executor import Reply
from tests.support.servers import eventually


def test_health_is_shown_by_probe_and_by_service(run, world):
    world.publish(dependencies={"services": ["erp"]}, health={"url": f"{world.executor.url}/health"})
    assert eventually(lambda: run.json("health probes"))[0]["healthy"]
    assert run("health probes").stdout.splitlines()[1].split()[:3] == ["order_status", "1.0.0", "yes"]
    run("breakers open order_status")
    assert run("health services").stdout.splitlines()[1].split() == ["erp", "down", "1", "order_status@1.0.0"]


def test_a_webhooks_printed_secret_verifies_its_deliveries(run, world):
    adding = f"webhooks add {world.executor.url}/hook --team shop --event review.requested"
    secret = run(adding, by=world.author).stdout.strip()
    world.register()
    [delivery] = eventually(lambda: world.executor.got("/hook"))
    assert Webhook(secret).verify(delivery.body, dict(delivery.headers))["type"] == "review.requested"
    [webhook] = run.json("webhooks list")
    run(f"webhooks remove {webhook['id']}")
    assert "No webhooks" in run("webhooks list").stdout


def test_a_disabled_webhook_is_enabled_and_its_deliveries_sent_again(run, world):
    run(f"webhooks add {world.executor.on('/hook', Reply(status=410))} --event review.requested")
    world.register()
    eventually(lambda: "410 Gone" in run("webhooks list").stdout)
    [webhook] = run.json("webhooks list")
    revision, *row = run(f"webhooks deliveries {webhook['id']}").stdout.splitlines()[1].split()
    assert row[:3] == ["review.requested", "pending", "1"]
    assert run.json(f"webhooks deliveries {webhook['id']} --failed") == []

    world.executor.on("/hook", Reply(status=500))
    run(f"webhooks enable {webhook['id']}")
    assert run.json(f"webhooks resend {webhook['id']} {revision}") == {"queued": 1}
    world.executor.on("/hook", {})
    run(f"webhooks resend {webhook['id']}")
    eventually(lambda: run.json(f"webhooks deliveries {webhook['id']}") == [])
