"""Merges a team's manifest with what its source now gives, field by field, against what the source gave before."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import Conflict, FieldError, Invalid, pointer
from skill_registry_server.core.messages import cap_errors, clip, summarise
from skill_registry_server.importers.result import ORIGIN_KEY
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.manifest.traits import Diff

Side = Literal["team", "source"]
Path = tuple[str, ...]

_ABSENT, _UNKNOWN = object(), object()
# These name a version and its origin, so they are never a team's edit.
_FROM_SOURCE = {*((name,) for name in Manifest.fields_with(Diff.IGNORED)), ("metadata", ORIGIN_KEY)}
_SETS = ("required", "tags")


class Merged(NamedTuple):
    document: dict[str, Any]
    """For `parse_merged`: edits that are valid apart may not be valid together."""
    kept: list[str]
    """Pointers to the team's edits that it has."""
    conflicts: list[FieldError]
    """The fields that both sides changed. The document has the preferred side's value."""


def merge_manifests(
    base: Manifest | None,
    current: Manifest,
    new: Manifest,
    *,
    prefer: Side = "team",
    forced: Collection[Path] = (),
) -> Merged:
    """Apply the changes from `base` to `current`, a team's edits, to `new`. At `forced` paths `new` wins.

    With no base, fields that `new` leaves unset are the team's, and any other difference is a conflict.
    """
    ours, theirs = editable(current), editable(new)
    if base:
        before = editable(base)
    else:
        written = new.model_dump(exclude_defaults=True).keys() - {"metadata"}
        before = theirs | dict.fromkeys(written, _UNKNOWN)
        before["requires_approval"] = current.permission_level is not Level.READ
    merger = _Merger(prefer, {*_FROM_SOURCE, *forced})
    return Merged(merger.merge((), before, ours, theirs), merger.kept, merger.conflicts)


def parse_merged(document: dict[str, Any]) -> Manifest:
    try:
        return parse_manifest(document).manifest
    except Invalid as error:
        headline = f"{document['id']} is left as it is, since the team's edits no longer fit its source"
        detail = f"{summarise(headline, error.errors)} Edit the skill first, or give new values with `--set`."
        raise Conflict(detail, code="merge_conflict", errors=error.errors) from None


def conflict_error(skill_id: str, conflicts: list[FieldError]) -> Conflict:
    errors = cap_errors(conflicts)
    detail = summarise(
        f"{skill_id} is left as it is, since its source conflicts with the team's edits", errors
    )
    advice = "Choose a side with `--prefer team` or `--prefer source`, or a value with `--set`."
    return Conflict(f"{detail}. {advice}", code="merge_conflict", errors=errors)


def editable(manifest: Manifest) -> dict[str, Any]:
    """The manifest as a document that parses to the same. What is null or has no effect is left out."""
    document = manifest.document()
    if manifest.executor:
        document["executor"] = _without_nulls(document["executor"])
        if manifest.executor.cap is None:
            document["executor"].pop("max_concurrency", None)
    return _without_nulls(document)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass
class _Merger:
    prefer: Side
    forced: set[Path]
    kept: list[str] = field(default_factory=list)
    conflicts: list[FieldError] = field(default_factory=list)

    def merge(self, path: Path, base: Any, ours: Any, theirs: Any) -> Any:
        if path in self.forced:
            return theirs
        if isinstance(ours, dict) and isinstance(theirs, dict):
            return self._merge_objects(path, base, ours, theirs)
        if _same(ours, theirs) or _same(ours, base):
            return theirs
        if _same(theirs, base):
            self.kept.append(pointer(path))
            return ours
        if path[-1] in _SETS and all(map(_is_set, (base, ours, theirs))):
            self.kept.append(pointer(path))
            return _merge_sets(*([] if each is _ABSENT else each for each in (base, ours, theirs)))
        before = "its last import is not known" if base is _UNKNOWN else f"it was {_show(base)}"
        detail = f"the team has {_show(ours)}, and the source has {_show(theirs)}; {before}"
        self.conflicts.append(FieldError(pointer(path), detail))
        if self.prefer == "source" or any(each[: len(path)] == path for each in self.forced):
            return theirs
        self.kept.append(pointer(path))
        return ours

    def _merge_objects(
        self, path: Path, base: Any, ours: dict[str, Any], theirs: dict[str, Any]
    ) -> dict[str, Any]:
        if not isinstance(base, dict):
            base = dict.fromkeys(ours | theirs, _UNKNOWN) if base is _UNKNOWN else {}
        # The order of parameters reaches the model, so it is an edit too.
        is_reordered = [name for name in ours if name in base] != [name for name in base if name in ours]
        keeps_order = is_reordered or list(theirs) == list(base)
        names = ours | theirs if keeps_order else theirs | ours
        merged = {
            name: self.merge((*path, name), *(side.get(name, _ABSENT) for side in (base, ours, theirs)))
            for name in names
        }
        return {name: value for name, value in merged.items() if value is not _ABSENT}


def _same(left: Any, right: Any) -> bool:
    # In Python, true equals 1.
    return left is right or (left == right and jsontext.canonical(left) == jsontext.canonical(right))


def _is_set(value: Any) -> bool:
    return value is _ABSENT or (isinstance(value, list) and all(isinstance(each, str) for each in value))


def _merge_sets(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    removed = set(base) - (set(ours) & set(theirs))
    return [each for each in dict.fromkeys(theirs + ours) if each not in removed]


def _show(value: Any) -> str:
    return "nothing" if value is _ABSENT else clip(jsontext.dumps(value))
