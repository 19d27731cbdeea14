import asyncio
import json
import subprocess
import sys
import time

import pytest
import sqlalchemy as sa

from skill_registry_server.calls.record import CallRecord, Payloads
from skill_registry_server.db.tables.calls import CallRow
from skill_registry_server.manifest.sensitive import is_sensitive, may_name_a_secret
from skill_registry_server.masking.masker import mask_text, may_hold_secret
from skill_registry_server.masking.secret_formats import find_secrets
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
        *("ssh_key", "SSHKey", "encryption_key", "masterKey", "license_key", "Ocp-Apim-Subscription-Key"),
        *("auth", "basic_auth", "X-Auth", "auth_code", "pass", "db_pass", "creds", "totp", "seed_phrase"),
        *("session_id", "sessionId", "JSESSIONID", "PHPSESSID", "card_no", "recovery_codes", "私钥"),
        *("pw", "dbpass", "pass2", "pass_confirm", "enc_key", "cc_number", "access_code", "session_uuid"),
    ],
)
def test_names_like_secrets(name):
    assert is_sensitive(name, frozenset())
    assert may_name_a_secret(f'{{"{name}":1}}'.encode())


@pytest.mark.parametrize(
    "name",
    [
        *("shipping", "max_tokens", "token_count", "key", "passenger", "secretary", "author", "authority"),
        *("sort_key", "primary_key", "idempotency_key", "ssh_public_key", "account_keyword", "auth_method"),
        *("bypass", "pass_rate", "boarding_pass", "session_count", "training_session", "card_note", "seed"),
    ],
)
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


# Built from parts, so that secret scanners pass this file.
RANDOM = "Zq7x" * 9
JWT = ".".join(["eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiIxIn0", RANDOM])
FORMATS = [
    *(prefix + RANDOM for prefix in ("ghp_", "github_pat_", "glpat-", "sk-proj-", "sk_live_", "xoxb-12-")),
    *(prefix + RANDOM for prefix in ("AIza", "hf_", "npm_", "skr_", "whsec_", "xai-")),
    "AKIA" + "IOSFODNN7EXAMPLE",
    JWT,
    "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", RANDOM, "-----END RSA PRIVATE KEY-----"]),
    *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"),
    "6205 5000 0000 0000 004",
]


def logged(arguments):
    """The arguments as a call's record keeps them."""
    record = CallRecord("id", 0, "skill", None, None, "agent", "agent", "ok", None, None, None, None)
    asyncio.run(record.attach(Payloads(arguments, None, None), {}, frozenset(), None))
    return json.loads(record.arguments)


@pytest.mark.parametrize("secret", FORMATS)
def test_a_secret_is_masked_by_its_format(secret):
    for text in ("{}", "use {} now", "line\n{}\nline", "卡号{}。", "2024 {}", '["{}"]'):
        assert logged({"note": [text.format(secret)]}) == {"note": [text.format("[masked]")]}
    assert logged({secret: True}) == {"[masked]": True}


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (4111111111111111, "[masked]"),
        ("postgres://app:hunter2@db:5432/shop", "postgres://app:[masked]@db:5432/shop"),
        ("redis://:p@ss#1@cache/0", "redis://:[masked]@cache/0"),
        (["amqp://app:hunter2@mq", "hunter2 is wrong"], ["amqp://app:[masked]@mq", "[masked] is wrong"]),
        (f"https://files.example/a?sv=1&sig={RANDOM}", "https://files.example/a?sv=1&sig=[masked]"),
        ("user: ann\npass: hunter2", "user: ann\npass: [masked]"),
        ("postgres://app:hun/ter+2@db/shop", "postgres://app:[masked]@db/shop"),
        (f"https://{RANDOM}@git.example/shop", "https://[masked]@git.example/shop"),
        (
            f"https://hooks.slack.com/services/T1/B2/{RANDOM}",
            "https://hooks.slack.com/services/T1/B2/[masked]",
        ),
        ("password   =   hunter2", "password   =   [masked]"),
        ("['password' => 'hunter2']", "['password' => [masked]]"),
        ("auth:\npassword: hunter2", "auth:\n[masked] [masked]"),
        ("Authorization: Token hunter2", "Authorization: [masked]"),
        ("Cookie: lang=en; sid=hunter2", "Cookie: [masked]; sid=[masked]"),
        ({"name": "X-Api-Key", "value": "hunter2"}, {"name": "X-Api-Key", "value": "[masked]"}),
        ({"Value": "hunter2", "Key": "DB_PASS"}, {"Value": "[masked]", "Key": "DB_PASS"}),
        ("lang=en; session=hunter2", "lang=en; session=[masked]"),
        ({"pin": 1111, "text": "4111 1111 1111 1111"}, {"pin": "[masked]", "text": "[masked]"}),
        ("4111 1111 1111 1111 737", "[masked] 737"),
        ("cut off: -----BEGIN " + f"PRIVATE KEY-----\n{RANDOM}", "cut off: [masked]"),
    ],
)
def test_only_the_secret_part_is_masked(given, kept):
    assert logged({"note": given}) == {"note": kept}


@pytest.mark.parametrize(
    "value",
    [
        *("4111111111111112", 1700000000004, 1700000000000004, 0.4111111111111111, "a4111111111111111f"),
        *(
            "https://example.com:8443/@ann",
            "ssh://git@example.com/shop",
            "https://example.com:80#@ann",
            "http://localhost:3000,ann@example.com",
            "http://[::1]:8080/@ann",
            "npm_package_version_number",
            {"name": "The Secret Garden", "value": 12},
        ),
        *(
            "task-management-overview-2024",
            "123e4567-e89b-12d3-a456-426614174000",
            "eyJwYWdlIjoyLCJzaXplIjo1MH0",
        ),
    ],
)
def test_values_that_only_resemble_secrets_are_kept(value):
    assert logged({"note": value, "pin": 1}) == {"note": value, "pin": "[masked]"}
    assert not may_hold_secret(json.dumps({"note": value}).encode())


def test_bearer_is_also_a_plain_word():
    assert mask_text("the bearer receives it") == "the bearer receives it"
    assert mask_text("sent Bearer hunter2hunter2") == "sent Bearer [masked]"


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "eyJ",
            "\\neyJ",
            "-eyJ",
            "sk-",
            "://a:",
            "@://",
            "4",
            "4111 ",
            "-----BEGIN ",
            "pass",
            "pin='",
            "?sig=",
        ),
        *("pin: ", "cookie=a;", "pin   ", '"value":1,"key":"'),
    ],
)
def test_masking_takes_linear_time(unit):
    def cpu_seconds(size):
        text, started = unit * (size // len(unit)) + "@", time.process_time()
        may_hold_secret(text.encode())
        mask_text(text)
        find_secrets(text)
        return time.process_time() - started

    # Quadratic time would make it 256 times as long. A garbage collection may slow one run.
    assert min(cpu_seconds(64_000), cpu_seconds(64_000)) < 64 * cpu_seconds(4_000) + 0.05


def test_formats_are_masked_in_results_context_errors_searches_and_feedback(world):
    token, url = FORMATS[0], "postgres://app:hunter2@db/shop"
    world.publish(context={"type": "object", "properties": {"origin": {"type": "string"}}})
    world.executor.on("/order_status", {"database": url, "paid_with": 4111111111111111})
    assert ok(world.agent.invoke("order_status", context={"origin": token}))["data"]["database"] == url
    world.executor.on("/order_status", Reply({"message": f"cannot reach {url}"}, 400))
    world.agent.invoke("order_status")
    asked = {"query": f"connect to {url}", "intent": "pay with 4111 1111 1111 1111"}
    decision = ok(world.agent.post("/v1/search", json=asked))["decision_id"]
    ok(world.agent.post(f"/v1/decisions/{decision}/feedback", json={"verdict": "wrong", "comment": token}))

    text = stored(world) + world.ops.get(f"/v1/decisions/{decision}").text
    assert not any(secret in text for secret in ("hunter2", "4111", token))
    assert text.count("postgres://app:[masked]@db/shop") >= 3


def test_the_servers_log_is_masked():
    program = """
import logging, structlog
from skill_registry_server.telemetry.logs import configure_logs
configure_logs("info")
try:
    raise OSError("cannot reach postgres://app:hunter2@db")
except OSError:
    structlog.get_logger().exception("failed", cause="password=hunter2")
    logging.getLogger("library").exception("failed")
"""
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    assert "hunter2" not in log and log.count("postgres://app:[masked]@db") == 2


def test_a_field_that_the_current_version_marks_is_masked_for_older_versions_too(world):
    for version, marks in [("1.0.0", {}), ("2.0.0", {"sensitive": True})]:
        parameters = {"type": "object", "properties": {"answer": {"type": "string", **marks}}}
        world.publish(version=version, parameters=parameters, requires_approval=True)
    ok(world.agent.invoke("order_status", {"answer": "hunter2"}, version="1.0.0"), 202)
    assert "hunter2" not in stored(world) + world.approver.get("/v1/approvals").text


def test_a_misspelt_sensitive_argument_is_masked(world):
    world.publish(parameters={"answer": {"type": "string", "sensitive": True}, "note": "string"})
    ok(world.agent.invoke("order_status", {"anwser": "hunter2", "note": "kept"}), 422)
    text = stored(world)
    assert "hunter2" not in text and "kept" in text and "did you mean `answer`" in text
