"""An agent's list of skills, in our own shape or a provider's format. It never shows an executor."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from pydantic import Field

from skill_registry_server.catalog.formats import Format, assemble, tool
from skill_registry_server.catalog.permission import Access
from skill_registry_server.catalog.views import View
from skill_registry_server.core import jsontext
from skill_registry_server.core.model import Model
from skill_registry_server.manifest.fields import Level, skill_key
from skill_registry_server.manifest.model import Example
from skill_registry_server.validation.schema_graph import Schema

NO_PARAMETERS: Schema = {"type": "object", "properties": {}}


class ListedDeprecation(Model):
    notice: str
    reason: str
    replaced_by: str | None
    sunset: str | None


class ListedSkill(Model):
    id: str
    version: str
    kind: Literal["tool", "instructions"]
    description: str = Field(description="It starts with the deprecation notice, if there is one.")
    parameters: Schema
    output: Schema | None
    when_to_use: list[str]
    when_not_to_use: list[str]
    examples: list[Example]
    fallback: str | None
    permission_level: Level
    requires_approval: bool
    timeout_seconds: float | None
    tier: str
    domain: str | None
    tags: list[str]
    deprecation: ListedDeprecation | None


class ListFilter(NamedTuple):
    """Narrows a list for one task."""

    domain: str | None = None
    tag: str | None = None
    ids: frozenset[str] | None = None
    include_unavailable: bool = False
    first: tuple[str, ...] = ()
    """Keys to list in this order, ahead of the others of their tier."""

    @staticmethod
    def keys(ids: Sequence[str]) -> frozenset[str] | None:
        """The skill keys for an `ids` parameter. Each of its values may be a comma-separated list."""
        return frozenset(skill_key(part.strip()) for value in ids for part in value.split(",")) or None

    def admits(self, access: Access) -> bool:
        manifest = access.release.manifest
        return (
            (self.domain is None or self.domain == manifest.domain)
            and (self.tag is None or self.tag in manifest.tags)
            and (self.ids is None or access.release.skill.key in self.ids)
        )

    def offered(self, view: View) -> list[Access]:
        """The skills to list: core skills first, then by id."""
        entries = list(view.offered.values())
        if self.include_unavailable:
            entries += [access for access, _ in view.unavailable.values()]
        if self.domain is not None or self.tag is not None or self.ids is not None:
            entries = list(filter(self.admits, entries))
        ranks = {key: rank for rank, key in enumerate(self.first)}

        def order(access: Access) -> tuple[bool, int, str]:
            key = access.release.skill.key
            return access.release.manifest.tier != "core", ranks.get(key, len(ranks)), key

        return sorted(entries, key=order)

    def unavailable(self, view: View) -> list[dict[str, str]]:
        return [
            {"id": access.release.skill.id, "reason": reason}
            for _, (access, reason) in sorted(view.unavailable.items())
            if self.admits(access)
        ]


class ListBody(NamedTuple):
    content: bytes
    etag: str

    @classmethod
    def of(cls, document: Any) -> "ListBody":
        content = jsontext.encode(document)
        return cls(content, f'"{hashlib.sha256(content).hexdigest()[:32]}"')


def _listed_skill(access: Access) -> ListedSkill:
    manifest, deprecation = access.release.manifest, access.deprecation
    sunset = deprecation.sunset.isoformat() if deprecation and deprecation.sunset else None
    return ListedSkill.model_construct(
        id=access.release.skill.id,
        version=manifest.version,
        kind="tool" if manifest.is_callable else "instructions",
        description=f"{deprecation.notice} {manifest.description}" if deprecation else manifest.description,
        parameters=manifest.parameters or NO_PARAMETERS,
        output=manifest.output,
        when_to_use=manifest.when_to_use,
        when_not_to_use=manifest.when_not_to_use,
        examples=manifest.examples,
        fallback=manifest.fallback,
        permission_level=access.policy.level,
        requires_approval=access.needs_approval,
        timeout_seconds=manifest.executor.timeout_seconds if manifest.executor else None,
        tier=manifest.tier,
        domain=manifest.domain,
        tags=manifest.tags,
        deprecation=ListedDeprecation.from_row(deprecation, sunset=sunset) if deprecation else None,
    )


def listed_json(access: Access) -> msgspec.Raw:
    """A `ListedSkill` as JSON, encoded once for all the lists that hold it."""
    cache = access.release.cache
    key = ("listed", access.policy.level, access.needs_approval, access.deprecation)
    if key not in cache:
        cache[key] = msgspec.Raw(_listed_skill(access).model_dump_json().encode())
    encoded: msgspec.Raw = cache[key]
    return encoded


def skill_list(view: View, selection: ListFilter) -> ListBody:
    def build() -> ListBody:
        skills = [listed_json(access) for access in selection.offered(view)]
        return ListBody.of({"skills": skills, "unavailable": selection.unavailable(view)})

    return view.cached(("list", selection), build)


class FormattedSkills(Model):
    """The fields that a list or a search has only if `format` is given."""

    tools: list[dict[str, Any]] = Field(default_factory=list, description="Ready for a provider's request.")
    prompt: str = Field(default="", description="In place of `tools`, for the format `prompt`.")
    versions: dict[str, str] = Field(default_factory=dict, description="With `format`, each skill's version.")


def formatted_skill(format: Format, access: Access) -> msgspec.Raw | str:
    """One skill in a provider's format, encoded once for all the lists that hold it."""
    release, level = access.release, access.policy.level
    key = (format, level, access.deprecation)
    if key not in release.cache:
        # The level that a call must meet, which a newer version or a step may have raised.
        manifest = release.manifest.model_copy(update={"id": release.skill.id, "permission_level": level})
        shape = tool(format, manifest, access.deprecation.notice if access.deprecation else None)
        release.cache[key] = shape if format == "prompt" else msgspec.Raw(jsontext.encode(shape))
    entry: msgspec.Raw | str = release.cache[key]
    return entry


def formatted(format: Format, skills: Sequence[Access]) -> dict[str, Any]:
    """The `tools` or `prompt` of these skills, and their `versions`."""
    versions = {access.release.skill.id: access.release.version for access in skills}
    return assemble(format, [formatted_skill(format, access) for access in skills]) | {"versions": versions}


def formatted_list(view: View, selection: ListFilter, format: Format) -> ListBody:
    def build() -> ListBody:
        return ListBody.of(
            formatted(format, selection.offered(view)) | {"unavailable": selection.unavailable(view)}
        )

    return view.cached((format, selection), build)
