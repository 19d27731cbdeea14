"""What generators rarely make, put in one place of a valid request at a time."""

import json
import random
import re
from urllib.parse import parse_qsl, quote, urlencode

import pytest

from tests.guards.adapters import ADAPTERS
from tests.guards.conformance import EXAMPLES, Conformance, confined, valid_requests
from tests.guards.table import rows
from tests.guards.things import Things
from tests.support.world import refusal

# Random, since Postgres compresses an index entry before it finds it too long.
LONG = "a" + random.Random(0).randbytes(4000).hex()
WIDE = "".join(map(chr, random.Random(0).sample(range(0x4E00, 0x9FA5), 1900)))
TEXTS = ["a\0b", "a\ud800", LONG, WIDE, WIDE[:120], f"1.0.0-{LONG}", "²", "9" * 30, "9" * 5000]
NUMBERS = [2**31, 2**63, -(2**63) - 1, 10**400, 1e308, 5e-324]
TIMES = [
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59-23:59",
    "9999-12-31T23:59:59",
    "1969-01-01T00:00:00Z",
]
OBJECTS = [{"\0": "\0"}, {"\ud800": "\ud800"}, {"order_id": "\0"}, {"n": 10**400}, {LONG: WIDE}]
HEADERS = [
    b"\xff\xfe",
    b"\xed\xa0\x80",
    LONG.encode(),
    WIDE.encode(),
    b"9" * 5000,
    b'{"a": "\\u0000\\ud800"}',
]


def awkward(schema):
    text = json.dumps(schema)
    if '"format": "date' in text:
        return TIMES
    if '"enum"' in text or '"boolean"' in text:
        return []
    if '"array"' in text:
        return [[text] for text in TEXTS]
    if '"integer"' in text or '"number"' in text:
        return NUMBERS
    return TEXTS + [json.dumps(each) for each in OBJECTS[:2]] if '"string"' in text else OBJECTS


def changed(value, optional=None):
    """Each way to replace one leaf, or to add one of the optional fields."""
    if isinstance(value, dict):
        added = {name: awkward(schema) for name, schema in (optional or {}).items()}
        others = added | {name: changed(each) for name, each in value.items()}
        return [value | {name: other} for name in others for other in others[name]]
    if isinstance(value, list):
        return [[other] for other in changed(value[0])]
    return TEXTS if isinstance(value, str) else NUMBERS if isinstance(value, int) else []


def variants(row, things, parameters=None, fields=None):
    address, body = row.filled(things)
    path, _, query = address.partition("?")
    parts, query = path.split("/"), dict(parse_qsl(query))
    paths = [
        "/".join([*parts[:place], quote(text, errors="surrogatepass"), *parts[place + 1 :]])
        for place, part in enumerate(row.address.partition("?")[0].split("/"))
        if re.match(r"\$|\d|(agent|shop|support|key|orders|payments|notes.md)$", part)
        for text in TEXTS
    ]
    found = [
        *((other, query, body) for other in paths),
        *((path, other, body) for other in changed(query, parameters)),
        *((path, query, other) for other in changed(body, fields)),
    ]
    return random.Random(str(row)).sample(found, len(found))[:EXAMPLES]


def try_variants(send, row, things, *optional):
    """`send` tells whether the request succeeded, and so may have used up what it names."""
    waiting = variants(row, things, *optional)
    for number in range(len(waiting)):
        path, *parts = waiting[number]
        query, body = (confined(part, things.world.executor.url) for part in parts)
        query = urlencode(query, doseq=True, errors="surrogatepass")
        if send(f"{path}?{query}".rstrip("?"), body) and "$new_" in row.address + row.body:
            things.forget_used()
            waiting = variants(row, things, *optional)


def test_rest_stays_inside_its_document(world):
    api, things = Conformance(world), Things(world)
    for operation, row in valid_requests():

        def send(address, body, operation=operation, row=row):
            return api.send(operation, row, address, body).is_success

        definition = operation.definition.raw
        parameters = {
            each["name"]: each["schema"] for each in definition.get("parameters", []) if each["in"] == "query"
        }
        model = re.search(r"/schemas/([\w-]+)", json.dumps(definition.get("requestBody")))
        fields = model and operation.schema.raw_schema["components"]["schemas"][model[1]].get("properties")
        try_variants(send, row, things, parameters, fields)
    # What was accepted must be readable too.
    for operation, row in valid_requests():
        if row.method == "GET":
            api.send(operation, row, *row.filled(things))
    assert not api.errors, api.report()


@pytest.mark.parametrize("adapter", ["console", "mcp"])
def test_the_other_adapters_never_fail(world, adapter):
    things, failed = Things(world), []
    caller = ADAPTERS[adapter](world.admin if adapter == "console" else world.agent)
    for row in rows(adapter):

        def send(address, body, row=row):
            outcome = caller.send(row.method, address, body)
            if outcome.status >= 500:
                failed.append(f"{row}: {address!a:.200} {body!a:.200}")
            return outcome.status < 400

        if row.who != "open":
            try_variants(send, row, things)
    assert not failed, "\n".join(failed)


def test_awkward_headers_cause_no_server_error(world):
    skill = Things(world)["unwatched_write"]
    names = "Authorization Idempotency-Key traceparent X-Request-Id If-None-Match Content-Type Cookie Origin Mcp-Name"
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": skill}}
    for name in names.split():
        for value in HEADERS:
            headers = {name: b"Bearer " + value if name == "Authorization" else value}
            for response in (
                world.agent.post("/v1/invoke", json={"skill": skill}, headers=headers),
                world.agent.post("/mcp", json=call, headers=headers),
                world.agent.get("/v1/me/skills", headers=headers),
                world.agent.get("/console", headers=headers),
            ):
                assert response.status_code < 500, (response.url, name, value[:20])


def test_an_issuer_too_long_for_its_index_is_rejected(world):
    response = world.admin.post("/v1/principals/author/identities", json={"subject": "a", "issuer": WIDE})
    assert refusal(response) == (422, "invalid_request")


def test_the_console_gives_no_grant_to_a_team_that_cannot_exist(world):
    console = ADAPTERS["console"](world.ops)
    for name in (LONG, "a,b"):
        assert console.send("POST", f"/console/grants/team/{name}", {"skills": "*"}).status == 422
