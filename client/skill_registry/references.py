"""Parses and resolves `ID@VERSION`, by which commands name a version."""

from typing import Annotated, Any

import typer

from skill_registry.connection import Connection, route
from skill_registry.errors import RegistryError

LIVE = ("published", "deprecated")

SkillId = Annotated[str, typer.Argument(metavar="ID")]
Reference = Annotated[
    str, typer.Argument(metavar="ID[@VERSION]", help="Leave the version out if only one can be meant.")
]


def split(reference: str) -> tuple[str, str | None]:
    skill, at, version = reference.partition("@")
    # `id@$UNSET` must not come to mean every version.
    if not skill or (at and not version):
        raise typer.BadParameter(f"{reference!r} is neither ID nor ID@VERSION.")
    return skill, version or None


def named_route(reference: str) -> str:
    """The path of the version, if one is named, and else of the whole skill."""
    skill, version = split(reference)
    return route("skills", skill, "versions", version) if version else route("skills", skill)


def version_route(api: Connection, reference: str, *statuses: str) -> str:
    """The path of the version named, or else of the only one with one of these statuses."""
    skill, version = split(reference)
    if version is None:
        record = api.get(route("skills", skill))
        candidates = [each["version"] for each in record["versions"] if each["status"] in statuses]
        if len(candidates) > 1:
            raise RegistryError(f"Name a version: {', '.join(f'{skill}@{each}' for each in candidates)}.")
        # With none, the registry says why the newest does not allow the action. One that was rolled back could.
        newest = [each["version"] for each in record["versions"] if each["status"] != "rolled_back"]
        if not (version := next(iter(candidates + newest), None)):
            raise RegistryError(f"Name a version, such as {label(record)}.")
    return route("skills", skill, "versions", version)


def label(record: dict[str, Any]) -> str:
    return f"{record['id']}@{record['version']}"
