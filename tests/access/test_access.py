import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables.access import TokenRow
from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


def test_tokens_are_prefixed_and_stored_as_hashes(world):
    assert world.agent.token.startswith("skr_")
    assert world.agent.token[4:] not in str(world.server.query(sa.select(TokenRow.__table__)))


def test_a_token_expires_rotates_and_is_revoked(world):
    path = f"/v1/principals/{world.agent.name}/tokens"
    issued = ok(world.admin.post(path, json={"expires_in_seconds": 600}), 201)
    old = world.client(token=issued["token"])
    new = world.client(
        token=ok(old.post(f"{path}/{issued['id']}/rotate", json={"grace_seconds": 60}), 201)["token"]
    )
    assert old.post(path).status_code == 403

    def works():
        return [client.get("/v1/me").is_success for client in (old, new, world.agent)]

    assert works() == [True, True, True]
    world.server.clock.advance(61)
    assert works() == [False, True, True]
    world.server.clock.advance(540)
    assert works() == [False, False, True]
    ok(world.admin.delete(f"{path}/{ok(world.admin.get(path))['items'][0]['id']}"))
    assert works() == [False, False, False]


def test_a_revoked_principal_keeps_its_history_and_its_name(world):
    world.publish()
    ok(world.admin.delete("/v1/principals/author"))
    assert refusal(world.author.get("/v1/skills")) == (401, "unauthenticated")
    assert refusal(world.admin.post("/v1/principals", json={"name": "author"})) == (409, "name_taken")
    assert world.events(actor="author")
    assert world.admin.delete("/v1/principals/admin").status_code == 409


def test_grants_select_skills(world):
    world.publish("order_status", domain="orders")
    world.publish("order_status", "2.0.0", domain="orders")
    world.publish("order_cancel", permission_level="write", tags=["risky"])
    agent = world.principal("bot")
    assert agent.listed() == {}
    for grant, expected in [
        ({"skills": "order-*"}, {"order_status": "2.0.0"}),
        ({"skills": "order_*", "versions": "^1"}, {"order_status": "1.0.0"}),
        ({"skills": "*", "max_level": "write"}, {"order_cancel": "1.0.0", "order_status": "2.0.0"}),
        ({"domain": "orders", "max_level": "write"}, {"order_status": "2.0.0"}),
        ({"tag": "risky", "max_level": "write"}, {"order_cancel": "1.0.0"}),
        ({"owner": "logistics"}, {}),
        ({"skills": "order"}, {}),
    ]:
        world.grant("bot", grant)
        assert agent.listed() == expected, grant
    assert world.ops.put("/v1/principals/bot/grants", json={"grants": [{}]}).status_code == 422
    assert refusal(world.admin.invoke("order_status")) == (404, "skill_not_found")


def test_a_teams_grants_reach_its_agents_and_can_be_removed_singly(world):
    world.publish()
    bot, author = world.principal("bot", teams=["shop"]), world.author
    for _ in range(2):
        (grant,) = ok(world.ops.post("/v1/teams/shop/grants", json={"skills": "order_*"}))["grants"]
    assert (bot.listed(), author.listed()) == ({"order_status": "1.0.0"}, {})
    assert world.ops.delete("/v1/teams/shop/grants/mistyped").status_code == 404
    ok(world.ops.delete(f"/v1/teams/shop/grants/{grant['id']}"))
    assert bot.listed() == {}


def test_a_skill_that_is_not_granted_looks_like_one_that_does_not_exist(world):
    world.publish(fallback="Ask for the order number.")
    ok(world.ops.post("/v1/skills/order_status/disable", json={"reason": "Broken."}))
    stranger = world.principal("stranger")
    answers = [ok(stranger.invoke(skill, {"wrong": 1}), 404) for skill in ("order_status", "no_such_skill")]
    for answer in answers:
        del answer["skill"], answer["invocation_id"], answer["receipt"]
    assert answers[0] == answers[1]


def test_pinning_an_old_version_evades_nothing(world):
    world.publish()
    reader = world.principal("reader", grants=[{"skills": "*", "versions": "1.0.0"}])
    ok(reader.invoke("order_status"))
    world.publish(version="2.0.0", permission_level="write")
    assert reader.listed() == {}
    assert refusal(reader.invoke("order_status", version="1.0.0")) == (404, "skill_not_found")
    assert refusal(world.agent.invoke("order_status", version="1.0.0")) == (202, "approval_required")


def test_owners_can_ask_why_an_agent_does_not_see_a_skill(world):
    def why():
        return ok(world.author.get("/v1/principals/bot/skills/refund_order"))["reason"]

    world.principal("bot")
    record = world.register("refund_order", permission_level="write")
    assert "published" in why()
    ok(world.author.post(f"/v1/skills/refund_order/versions/{world.approve(record)['version']}/publish"))
    assert "No grant" in why()
    world.grant("bot", {"skills": "refund_*"})
    assert "max_level is read" in why()
    world.grant("bot", {"skills": "refund_*", "max_level": "write"})
    assert "granted through: refund_*" in why()


def test_the_list_has_an_etag_that_only_its_own_content_moves(world):
    world.publish(notes="For people.")
    bot = world.principal("bot", grants=[{"skills": "order_*"}])
    first = bot.get("/v1/me/skills")
    assert world.executor.url not in first.text
    assert "For people" not in first.text
    held = {"If-None-Match": f"W/{first.headers['ETag']}"}
    world.publish("track_parcel")
    assert bot.get("/v1/me/skills", headers=held).status_code == 304
    world.publish("order_history")
    assert bot.get("/v1/me/skills", headers=held).status_code == 200
