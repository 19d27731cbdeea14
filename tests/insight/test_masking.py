import pytest
import sqlalchemy as sa

from app.db.tables.calls import CallRow
from app.manifest.sensitive import is_sensitive, may_name_a_secret
from tests.support.executor import Reply
from tests.support.world import ok

SECRET = 'hun"ter2-' + "x" * 100


def stored(world):
    return str(
        world.server.query(sa.select(CallRow.arguments, CallRow.result, CallRow.context, CallRow.details))
    )


@pytest.mark.parametrize(
    "name",
    [
        *(
            "password",
            "newPassword",
            "X-Api-Key",
            "apikey",
            "access_token",
            "clientSecret",
            "pin",
            "card_pin",
        ),
        *("Authorization", "支付密码", "cardNumber", "tokens", "PRIVATE_KEY", "cookie", "jwt", "pwd"),
    ],
)
def test_names_like_secrets(name):
    assert is_sensitive(name, frozenset())
    assert may_name_a_secret(f'{{"{name}":1}}'.encode())


@pytest.mark.parametrize("name", ["shipping", "max_tokens", "token_count", "key", "passenger", "secretary"])
def test_names_that_only_resemble_them(name):
    assert not is_sensitive(name, frozenset())
    assert not may_name_a_secret(f'{{"{name}":"a token of our thanks"}}'.encode())


def test_a_secret_is_masked_wherever_it_is_echoed(world):
    fields = {
        "answer": {"type": "string", "sensitive": True, "maxLength": 120},
        "login": {"type": "object"},
        "note": {"type": "string"},
    }
    context = {"type": "object", "properties": {"session_token": {"type": "string"}}}
    world.publish(
        parameters={"type": "object", "properties": fields},
        context=context,
        permission_level="write",
        requires_approval=False,
    )
    invoke = world.agent.invoke
    assert ok(invoke("order_status", {"answer": SECRET, "note": "kept"}))["data"]["echo"]["answer"] == SECRET
    invoke("order_status", {"answer": SECRET + "y" * 20})
    invoke("order_status", {"login": {"users": [{"Password": SECRET}]}, "note": f"it is {SECRET}"})
    invoke("order_status", {"login": '{"password": "ter2-in-a-string"}'})
    invoke("order_status", '{"answer": "ter2-broken", ')
    invoke("order_status", {"note": "https://example.com/?a=1&api_key=ter2-in-a-url"})
    world.executor.on("/order_status", Reply({"message": f"{SECRET} is wrong"}, 400))
    invoke("order_status", {"answer": SECRET})
    invoke("order_status", {"answer": SECRET, "note": "long" * 20_000})
    invoke("order_status", context={"session_token": SECRET})

    text = stored(world)
    assert "ter2" not in text
    assert "kept" in text and "[masked] is wrong" in text and "must have at most 120" in text


def test_payloads_can_be_turned_off_for_a_skill_or_for_all(start):
    world = start()
    world.publish(store_payloads=False)
    world.agent.invoke("order_status", {"order_id": "private"})
    world.agent.invoke("order_status", {"order_id": 12.5})
    world.publish("stock_check")
    replica = start(payload_days=0)
    ok(replica.client(token=world.agent.token).invoke("stock_check", {"order_id": "private"}))

    text = stored(replica) + stored(world)
    assert "private" not in text and "12.5" not in text
    wrong = ok(world.ops.get("/v1/skills/order_status/stats"))["wrong_arguments"]
    assert wrong == [{"name": "order_id", "calls": 1}]


def test_a_labelled_secret_in_a_search_is_masked(world):
    asked = {"query": "sign in with password: hunter2", "intent": "登录，密码：hunter2", "trace_id": "task"}
    ok(world.agent.post("/v1/search", json=asked))

    [search] = ok(world.ops.get("/v1/traces/task"))["entries"]
    assert (search["query"], search["intent"]) == ("sign in with password: [masked]", "登录，密码：[masked]")
