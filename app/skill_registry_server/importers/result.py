"""What an importer makes of each operation or tool."""

from dataclasses import dataclass
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.naming import shorten, slug, with_digest

ORIGIN_KEY = "imported"  # where in a manifest's `metadata` its origin is kept
_MAX_PREFIX = 24
_FILLER = {"api", "rest", "mcp", "server", "the", "for", "of", "a", "an"}


class CannotImport(Exception):
    """Why one operation cannot become a skill."""


@dataclass(frozen=True)
class ImportResult:
    """A manifest with no version, or else the reason why there is none."""

    label: str
    document: dict[str, Any] | None = None
    skipped: str | None = None
    notes: tuple[str, ...] = ()
    """For the person who imports. Many results share a note, which is shown once."""


def imported(label: str, source: str, document: dict[str, Any], warnings: list[str]) -> ImportResult:
    """Record the manifest's origin. Its digest lets a later import tell an upstream change from a local edit."""
    origin: dict[str, Any] = {"source": source, "name": label, "digest": jsontext.digest(document)}
    if warnings:
        origin["warnings"] = list(dict.fromkeys(warnings))
    return ImportResult(label, {**document, "metadata": {ORIGIN_KEY: origin}})


def origin_of(manifest: Manifest) -> dict[str, Any]:
    origin = manifest.metadata.get(ORIGIN_KEY)
    return origin if isinstance(origin, dict) and origin.keys() >= {"source", "digest"} else {}


def import_findings(manifest: Manifest) -> list[Finding]:
    warnings = origin_of(manifest).get("warnings")
    return [Finding(code="imported", message=str(w)) for w in warnings] if isinstance(warnings, list) else []


def prefix_for(title: str) -> str:
    """The prefix of the ids that are imported from one source."""
    words = slug(title, " ").split()
    prefix = "_".join([word for word in words if word not in _FILLER] or words)
    loses_words = not prefix or any(letter.isalpha() and not slug(letter) for letter in title)
    return with_digest(prefix or "api", title, _MAX_PREFIX) if loses_words else shorten(prefix, _MAX_PREFIX)


def text_of(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""
