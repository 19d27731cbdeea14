"""The public skill folders, OpenAPI documents and MCP servers, through the command line."""

import json
import re
import tarfile
from email import message_from_bytes
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from ruamel.yaml import YAML

from tests.support.command_line import command
from tests.support.upstream import SessionServer
from tests.support.world import ok

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
FILE = {"name": "a.txt", "text": "the file"}
FORMATS = {
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05Z",
    "time": "03:04:05Z",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "uri": "https://a.example/b",
    "email": "a@b.example",
}


def sample(schema, root, depth=0):
    """A value that fits the schemas in this data. Below the top, only what is required."""
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rpartition("/")[2]], root, depth + 1)
    if schema.get("x-file"):
        return FILE
    if "const" in schema or schema.get("enum"):
        return schema.get("enum", [schema.get("const")])[0]
    kind = schema.get(
        "type",
        "object" if schema.keys() & {"properties", "required"} else "array" if "items" in schema else None,
    )
    kind = kind[0] if isinstance(kind, list) else kind
    if parts := schema.get("allOf") or (schema.get("anyOf") or schema.get("oneOf") or [])[:1]:
        values = [sample(part, root, depth) for part in parts]
        if not all(isinstance(value, dict) for value in values):
            return values[0]
        own = sample({key: schema[key] for key in ("properties", "required") if key in schema}, root, depth)
        return {k: v for value in [*values, own] if isinstance(value, dict) for k, v in value.items()}
    if kind == "object":
        fields = schema.get("properties", {})
        names = [*schema.get("required", []), *(fields if depth < 2 else [])]
        return {name: sample(fields.get(name, {}), root, depth + 1) for name in names}
    if kind == "array":
        return [sample(schema.get("items", {}), root, depth + 1)] * schema.get(
            "minItems", 1 if depth < 4 else 0
        )
    if kind in ("integer", "number"):
        step = schema.get("multipleOf", 1)
        return schema.get("exclusiveMinimum", schema.get("minimum", 1) - 1) // step * step + step
    if pattern := schema.get("pattern"):
        candidates = [*schema.get("examples", []), pattern.lstrip("^(")[:2] + "0" * 32, "1.0.0", "0" * 32]
        return next((text for text in candidates if re.search(pattern, str(text))), "")
    text = FORMATS.get(schema.get("format")) or "a b/c&d".ljust(schema.get("minLength", 0), "x")
    return {"boolean": True, "null": None}.get(kind, text[: schema.get("maxLength")])


def resolved(document, node):
    while "$ref" in node:
        node, parts = document, node["$ref"].split("/")[1:]
        for part in parts:
            node = node[part.replace("~1", "/")]
    return node


def check_request(document, path, method, arguments, got):
    """Holds the request to the document itself, without the importer's help."""
    item = resolved(document, document["paths"][path])
    url = urlsplit(got.path)
    assert got.method == method.upper()
    assert re.fullmatch(re.sub(r"\\\{.*?\}", "[^/]+", re.escape("/base" + path.partition("#")[0])), url.path)
    for parameter in [*item.get("parameters", []), *item[method].get("parameters", [])]:
        parameter = resolved(document, parameter)
        name, value = parameter["name"], arguments.get(parameter["name"])
        if isinstance(value, str) and parameter["in"] == "query" and "content" not in parameter:
            assert value in parse_qs(url.query, keep_blank_values=True)[name]
        elif value is not None and parameter["in"] == "header":
            assert got.headers[name] == value if isinstance(value, str) else got.headers[name]
        elif isinstance(value, str) and parameter["in"] == "cookie":
            assert f"{name}=" in got.headers["Cookie"]
    offered = resolved(document, item[method].get("requestBody", {})).get("content")
    if not offered:
        assert got.body == b""
        return
    if not got.body and not arguments:
        return
    media = got.headers.get_content_type()
    assert media in offered
    if arguments.get("body") == FILE:
        assert got.body == b"the file"
    elif "json" in media:
        fields = got.json.values() if isinstance(got.json, dict) else [got.json]
        assert got.json == arguments.get("body") or all(value in arguments.values() for value in fields)
    elif "multipart" in media:
        message = message_from_bytes(f"Content-Type: {got.headers['Content-Type']}\n\n".encode() + got.body)
        assert message.is_multipart() and not message.defects
        files = [part.get_payload() for part in message.get_payload() if part.get_filename()]
        assert files == ["the file"] * str(arguments).count("the file")
    elif "form" in media:
        form = parse_qs(got.body.decode(), keep_blank_values=True)
        assert form and all([arguments[k]] == v for k, v in form.items() if isinstance(arguments.get(k), str))


def test_each_operation_is_called_as_its_document_says(start, shared_data, tmp_path):
    world = start(approvals_read=0, approvals_write=0, approvals_admin=0)
    agent = world.principal("agent", grants=[{"skills": "*", "max_level": "admin", "waive_approval": True}])
    world.executor.behaviours = SimpleNamespace(get=lambda path, default: {})
    with tarfile.open(shared_data / "openapi.tar.gz") as archive:
        archive.extractall(tmp_path / "documents", filter="data")
    files = sorted(path for path in (tmp_path / "documents").rglob("*") if path.suffix in (".json", ".yaml"))
    called, refused = 0, []
    for number, file in enumerate(files):
        document = json.loads(file.read_bytes()) if file.suffix == ".json" else YAML(typ="safe").load(file)
        paths = {path: resolved(document, item) for path, item in document.get("paths", {}).items()}
        operations = {f"{m.upper()} {path}" for path, item in paths.items() for m in item if m in METHODS}
        options = ["--base-url", f"{world.executor.url}/base", "--prefix", f"api{number}", "--publish"]
        _, outcomes = command(world, "import", "openapi", file, *options)
        if not operations:
            continue
        assert {each["source"] for each in outcomes} == operations
        listed = ok(
            agent.get("/v1/me/skills", params={"ids": ",".join(o["id"] for o in outcomes if o["id"])})
        )
        schemas = {skill["id"]: skill["parameters"] for skill in listed["skills"]}
        for each in outcomes:
            method, path = each["source"].split(" ")
            assert each["outcome"] == "registered"
            arguments = sample(schemas[each["id"]], schemas[each["id"]])
            answer = agent.invoke(each["id"], arguments).json()
            if unfit := {fault["pointer"].split("/")[1] for fault in answer["errors"]}:
                # Samples are crude, and a few fields are contradictory on purpose.
                arguments = {name: value for name, value in arguments.items() if name not in unfit}
                answer = agent.invoke(each["id"], arguments).json()
            if answer["code"] != "ok":
                refused.append(each["source"])
                continue
            check_request(document, path, method.lower(), arguments, world.executor.requests[-1])
            called += 1
    # These ask for a body that is a string and an integer at once.
    assert refused == ["PUT /anything/quirks/polymorphism", "PATCH /anything/quirks/polymorphism"] * 2
    assert (len(files), called) == (54, 631)


def test_every_tool_is_imported_under_an_id_of_its_own(world, shared_data):
    ids = set()
    for number, line in enumerate((shared_data / "mcp-tools/servers.jsonl").read_text().splitlines()):
        server = json.loads(line)
        url = world.executor.on(f"/{number}", SessionServer(server["server"], server["tools"]))
        code, outcomes = command(world, "import", "mcp", url)
        assert code == 0, outcomes
        assert [each["source"] for each in outcomes] == [tool["name"] for tool in server["tools"]]
        ids |= {each["id"] for each in outcomes if each["outcome"] == "registered"}
    assert len(ids) == 269


def test_every_skill_folder_registers(world, shared_data):
    code, outcomes = command(world, "register", shared_data / "skill-folders.tar.gz")
    assert (code, len({each["id"] for each in outcomes if each["outcome"] == "registered"})) == (0, 420)
