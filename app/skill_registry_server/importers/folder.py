"""Writes an imported skill as a folder to edit and register. Importing into it again keeps the edits."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from skill_registry_server.core import jsontext
from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import Conflict, Invalid
from skill_registry_server.importers.bases import BASE_FILE, is_import_output
from skill_registry_server.importers.merge import (
    Side,
    conflict_error,
    editable,
    merge_manifests,
    parse_merged,
)
from skill_registry_server.importers.result import ORIGIN_KEY, origin_of
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.overrides import Overrides, with_overrides
from skill_registry_server.manifest.parsing.parser import parse_manifest

MANIFEST_FILE = "SKILL.yaml"
_MAX_DEPTH = 128


def changed_files(
    folder: Path, output: dict[str, Any], overrides: Overrides, prefer: Side | None, adopt: bool
) -> dict[Path, bytes]:
    """The files to write for an importer's output, in order. Raises on a conflict with the folder's edits."""
    manifest_file, base_file = folder / MANIFEST_FILE, folder / BASE_FILE
    output = load_document(jsontext.encode(output), _MAX_DEPTH)
    document = with_overrides(output, overrides)
    new = _parse(document)
    if manifest_file.exists():
        written = manifest_file.read_bytes()
        base = _parse(load_document(base_file.read_bytes(), _MAX_DEPTH)) if base_file.exists() else None
        current = _parse(load_document(written, _MAX_DEPTH))
        if not adopt and origin_of(base or current).get("source") != origin_of(new)["source"]:
            detail = f"{folder} is not from this source. Use another --prefix or folder, or --adopt."
            raise Conflict(detail, code="other_source")
        merged = merge_manifests(base, current, new, prefer=prefer or "team", forced=overrides)
        if merged.conflicts and not prefer:
            raise conflict_error(new.id, merged.conflicts)
        own = {
            "version": current.version,
            "changelog": current.changelog,
            "owner": new.owner or current.owner,
        }
        content = _rewritten(written, editable(current), editable(parse_merged(merged.document | own)))
    else:
        content = _dump(document)
    files = {manifest_file: content, base_file: jsontext.encode(output) + b"\n"}
    return {path: new for path, new in files.items() if not path.exists() or path.read_bytes() != new}


def origins(parent: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each folder that an import wrote in `parent`, with its `metadata.imported`."""
    for path in sorted(parent.glob(f"*/{BASE_FILE}")):
        with suppress(Invalid):
            if is_import_output(output := load_document(path.read_bytes(), _MAX_DEPTH)):
                yield path.parent, output["metadata"][ORIGIN_KEY]


def _parse(document: Any) -> Manifest:
    """Parse a manifest that may leave its version for the registry to choose."""
    return parse_manifest(
        {"version": "1.0.0"} | document if isinstance(document, dict) else document
    ).manifest


def _rewritten(written: bytes, before: dict[str, Any], after: dict[str, Any]) -> bytes:
    """Change the file where `after` differs from `before`, so that its comments stay."""
    if before == after:
        return written
    document = _yaml().load(written)
    _update(document, before, after)
    content = _dump(document)
    with suppress(Invalid):
        if editable(_parse(load_document(content, _MAX_DEPTH))) == after:
            return content
    # The file uses shorthand or anchors where it changes, so it is written out in full.
    return _dump({name: value for name, value in after.items() if name != "version" or name in document})


def _update(node: dict[str, Any], before: dict[str, Any], after: dict[str, Any]) -> None:
    for name in before.keys() - after.keys():
        node.pop(name, None)
    for name, value in after.items():
        if name in before and before[name] == value:
            continue
        if all(isinstance(side.get(name), dict) for side in (node, before, after)):
            _update(node[name], before[name], value)
        else:
            node[name] = value


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 1_000_000, True
    yaml.representer.ignore_aliases = lambda _: True
    return yaml


def _dump(document: Any) -> bytes:
    text = io.BytesIO()
    _yaml().dump(document, text)
    return text.getvalue()
