"""The upgrade drill shows that release 0.1.0 reads these documents."""

from skill_registry_server.core import jsontext
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.manifest.stand_in import stand_in
from skill_registry_server.manifest.stored_manifest import load_manifest

SKILL = {"id": "export", "version": "1.0.0", "description": "Exports.", "metadata": {"team": "data"}}


def stored_and_loaded(**fields):
    manifest = parse_manifest(SKILL | fields).manifest
    stored = stand_in(manifest, digest := source_hash(manifest))
    loaded = load_manifest(jsontext.dumps(stored), "export", "1.0.0", digest)
    assert (loaded, source_hash(loaded)) == (manifest, digest)
    return stored, loaded


def test_a_manifest_opens_whole_and_a_copy_of_its_stand_in_smuggles_no_field():
    executor = {"type": "mcp", "url": "http://tools.test/mcp", "tool": "export"}
    stored, _ = stored_and_loaded(executor=executor | {"output_schema": {"type": "object"}})
    assert stored["executor"] == executor | {"timeout_seconds": 30}
    stored, _ = stored_and_loaded(executor=executor | {"job": {}}, annotations={"title": "Export"})
    _, copy = stored_and_loaded(metadata=stored["metadata"], instructions="Read this.")
    assert (copy.executor, copy.annotations.title) == (None, None)
