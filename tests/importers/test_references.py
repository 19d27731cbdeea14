"""Documents in several files, on disk and on a server."""

import json
import os

import pytest

from skill_registry_server.core.errors import Invalid
from skill_registry_server.importers.openapi import sources
from skill_registry_server.importers.openapi.operations import ImportOptions, import_operations
from tests.importers.test_openapi import TEXT, accepts, manifest_of
from tests.support.executor import Executor, Reply

ROOT = {"openapi": "3.1.0", "info": {"title": "Pets"}, "servers": [{"url": "http://api.test"}]}
FILES = {
    "api.json": ROOT
    | {
        "paths": {"/pets": {"$ref": "paths/pets.yaml"}},
        "components": {"schemas": {"$ref": "my%20schemas/index.json"}},
    },
    "paths/pets.yaml": "parameters: {$ref: '#/x-all'}\npost: {$ref: make.json}\nx-all: [$ref: ../shared.yaml#/0]",
    "paths/make.json": {
        "operationId": "make",
        "description": {"$ref": "make.md"},
        "requestBody": {
            "content": {"application/json": {"schema": {"$ref": "../api.json#/components/schemas/Pet"}}}
        },
    },
    "paths/make.md": "Makes: a pet.",
    "shared.yaml": "- {name: shop, in: query, required: true, schema: {$ref: '#/1'}}\n- {type: integer}",
    "my schemas/index.json": {"Pet": {"$ref": "pet.json"}},
    "my schemas/pet.json": {
        "properties": {"owner": {"$ref": "people/pet.json"}, "mother": {"$ref": "#"}},
        "required": ["owner"],
    },
    "my schemas/people/pet.json": {"type": "object", "properties": {"$ref": "fields.json"}},
    "my schemas/people/fields.json": {"name": TEXT, "pets": {"items": {"$ref": "../pet.json"}}},
}
SECRET_OPERATION = {"description": "Not for import."}


def encoded(value):
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def write(folder, files):
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(value))
    return folder / next(iter(files))


def read(source, headers=None):
    with sources.DocumentSource(str(source), headers or {}) as files:
        document = files.read_root()
        return import_operations(document, ImportOptions(document_url=files.url), files.read)


def referring(*references):
    return ROOT | {"paths": {f"/{n}": {"get": {"$ref": each}} for n, each in enumerate(references)}}


@pytest.fixture
def elsewhere():
    server = Executor()
    yield server
    server.close()


def check_whole(result):
    manifest = manifest_of(result)
    assert (manifest.id, manifest.description) == ("pets_make", "Makes: a pet.")
    assert manifest.parameters["required"] == ["shop", "owner"]
    assert accepts(manifest, {"shop": 1, "owner": {"pets": [{"owner": {"name": "a"}}]}})
    assert not accepts(manifest, {"shop": 1, "owner": {"pets": [{"owner": {"name": 1}}]}})
    assert not accepts(manifest, {"shop": 1, "owner": {}, "mother": {}})
    assert not accepts(manifest, {"shop": "a", "owner": {}})


def test_each_reference_is_relative_to_the_file_that_holds_it(tmp_path):
    check_whole(*read(write(tmp_path, FILES)))


def test_files_at_the_origin_are_fetched_once_each_with_the_credentials(executor):
    for name, value in FILES.items():
        executor.on(f"/v2/{name.replace(' ', '%20')}", Reply(encoded(value)))
    url = executor.on("/latest", Reply(b"", 302, {"Location": "/v2/api.json"}))
    check_whole(*read(url.replace("//", "//me:pw@"), {"X-Key": "k"}))
    sent = [(each.headers["X-Key"], each.headers["Authorization"]) for each in executor.requests]
    assert sent == [("k", "Basic bWU6cHc=")] * (len(FILES) + 1)


def test_a_file_reaches_nothing_outside_its_folder(tmp_path, elsewhere):
    outside = write(tmp_path, {"api-private/op.json": SECRET_OPERATION})
    references = ["../api-private/op.json", "%2e%2e/api-private/op.json", "link.json", "linked/op.json"]
    references += [str(outside), outside.as_uri(), elsewhere.on("/op.json", SECRET_OPERATION)]
    path = write(tmp_path / "api", {"api.json": referring(*references, "../api/inner.json"), "op.json": {}})
    (path.parent / "link.json").symlink_to(outside)
    (path.parent / "linked").symlink_to(outside.parent)
    (path.parent / "inner.json").symlink_to("op.json")
    *refused, inner = read(path)
    assert ["outside the document's folder" in each.skipped for each in refused] == [True] * len(references)
    assert inner.document and not elsewhere.requests


def test_an_address_reaches_nothing_outside_its_origin(tmp_path, executor, elsewhere):
    foreign = elsewhere.on("/op.json", SECRET_OPERATION)
    executor.on("/moved", Reply(b"", 302, {"Location": foreign}))
    local = write(tmp_path, {"op.json": SECRET_OPERATION}).as_uri()
    results = read(
        executor.on("/api.json", referring(foreign, foreign.removeprefix("http:"), "moved", local))
    )
    assert ["not at the document's origin" in each.skipped for each in results] == [True] * 4
    assert not elsewhere.requests


def test_credentials_do_not_follow_a_document_that_has_moved(executor, elsewhere):
    elsewhere.on("/op.json", {})
    url = executor.on(
        "/api.json", Reply(b"", 301, {"Location": elsewhere.on("/api.json", referring("op.json"))})
    )
    with pytest.raises(Invalid, match=f"points to {elsewhere.url}/api.json"):
        read(url, {"X-Key": "k"})
    assert read(url.replace("//", "//me:pw@"))[0].document
    assert [each.headers["Authorization"] for each in elsewhere.requests] == [None, None]


def test_a_reference_that_leads_nowhere_skips_its_operation_and_says_why(tmp_path):
    reasons = {
        "gone.json": "no such file",
        "pipe": "no such file",
        "broken.json": "broken JSON at line 1",
        "empty.yaml": "not an object",
        "a.json": "refers only to itself",
        "a.json#/deep": "refers only to itself",
        "ok.json#/gone": "not in the document",
        "loop": "cannot be followed",
    }
    files = {
        "broken.json": '{"a": }',
        "empty.yaml": "",
        "a.json": {"$ref": "b.json"},
        "b.json": {"$ref": "a.json"},
    }
    path = write(tmp_path, {"api.json": referring(*reasons), "ok.json": {}, **files})
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for result, reason in zip(read(path), reasons.values(), strict=True):
        assert reason in result.skipped


def test_the_size_limit_is_for_all_the_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    large = {"description": "x" * 500}
    path = write(tmp_path, {"api.json": referring("a.json", "b.json"), "a.json": large, "b.json": large})
    assert [(each.label, "larger than" in (each.skipped or "")) for each in read(path)] == [
        ("GET /1", True),
        ("GET /0", False),
    ]


def test_names_that_a_document_gives_itself_are_found_without_fetching_them(tmp_path):
    references = ["https://a.test/age", "#name", "https://a.test/api/size.json", "#/components/schemas/Tag"]
    schemas = {
        "Age": {"$id": "https://a.test/age", "type": "integer"},
        "Name": {"$anchor": "name", "type": "string"},
        "Tag": {"$id": "https://b.test/tag", "$ref": "#/components/schemas/Age"},
    }
    parameters = [{"name": f"p{n}", "in": "query", "schema": {"$ref": to}} for n, to in enumerate(references)]
    document = ROOT | {
        "openapi": "3.2.0",
        "$self": "https://a.test/api/root",
        "components": {"schemas": schemas},
    }
    document["paths"] = {"/a": {"get": {"parameters": parameters}}}
    [result] = read(write(tmp_path, {"api.json": document, "size.json": {"type": "number"}}))
    assert not result.skipped
    types = [each["type"] for each in result.document["parameters"]["properties"].values()]
    assert types == ["integer", "string", "number", "integer"]
