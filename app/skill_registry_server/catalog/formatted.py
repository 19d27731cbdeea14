"""What a caller may use, in a provider's format."""

from collections.abc import Sequence
from typing import Any

import msgspec
from pydantic import Field

from skill_registry_server.catalog.formats import Format, assemble, tool
from skill_registry_server.catalog.listing import ListBody, ListFilter
from skill_registry_server.catalog.permission import Access
from skill_registry_server.catalog.views import View
from skill_registry_server.core import jsontext
from skill_registry_server.core.model import Model


class FormattedSkills(Model):
    """The fields that a list or a search has only if `format` is given."""

    tools: list[dict[str, Any]] = Field(default_factory=list, description="Ready for a provider's request.")
    prompt: str = Field(default="", description="In place of `tools`, for the format `prompt`.")
    versions: dict[str, str] = Field(default_factory=dict, description="With `format`, each skill's version.")


def shown(format: Format, access: Access) -> msgspec.Raw | str:
    """One skill, encoded once for all the lists that hold it."""
    release, level = access.release, access.policy.level
    slot = (format, level, access.deprecation)
    if slot not in release.cache:
        # The level that a call must meet, which a newer version or a step may have raised.
        manifest = release.manifest.model_copy(update={"id": release.skill.id, "permission_level": level})
        shape = tool(format, manifest, access.deprecation.notice if access.deprecation else None)
        release.cache[slot] = shape if format == "prompt" else msgspec.Raw(jsontext.encode(shape))
    entry: msgspec.Raw | str = release.cache[slot]
    return entry


def formatted(format: Format, skills: Sequence[Access]) -> dict[str, Any]:
    versions = {access.release.skill.id: access.release.version for access in skills}
    return assemble(format, [shown(format, access) for access in skills]) | {"versions": versions}


def formatted_list(view: View, selection: ListFilter, format: Format) -> ListBody:
    def build() -> ListBody:
        return ListBody.of(
            formatted(format, selection.offered(view)) | {"unavailable": selection.unavailable(view)}
        )

    return view.cached((format, selection), build)
