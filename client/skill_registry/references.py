"""How commands name a version, `ID@VERSION`, and how they show one."""

from typing import Annotated, Any

import typer

from skill_registry import terminal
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
        meant = [each["version"] for each in record["versions"] if each["status"] in statuses]
        if len(meant) > 1:
            raise RegistryError(f"Name a version: {', '.join(f'{skill}@{each}' for each in meant)}.")
        # With none, the registry says why the newest cannot take the step. One that was rolled back could.
        newest = [each["version"] for each in record["versions"] if each["status"] != "rolled_back"]
        if not (version := next(iter(meant + newest), None)):
            raise RegistryError(f"Name a version, such as {label(record)}.")
    return route("skills", skill, "versions", version)


def label(record: dict[str, Any]) -> str:
    return f"{record['id']}@{record['version']}"


def _lines(findings: list[dict[str, Any]]) -> list[str]:
    return [
        "  " + ": ".join(filter(None, (each["severity"], each.get("pointer"), each["message"])))
        for each in findings
    ]


def report(record: dict[str, Any]) -> None:
    """Where a version stands after a step."""
    status = record["status"].replace("_", " ") + (" as a canary" if record.get("canary") else "")
    headline = f"{label(record)}: {status}. {record.get('next_step') or ''}".strip()
    callers = [f"  Still called by: {', '.join(names)}"] if (names := _callers(record)) else []
    warnings = [each for each in record["findings"] if each["severity"] != "info"]
    terminal.result(record, "\n".join([headline, *_lines(warnings), *callers]))


def _callers(record: dict[str, Any]) -> list[str]:
    return [each["caller"] for each in record["callers"] or ()]


def describe(record: dict[str, Any]) -> None:
    """All of a version, for people: where it stands, what was found in it, and its manifest."""
    terminal.fields(
        record,
        *("id", "version", "status", "owner", "permission_level", "source_hash", "submitters"),
        *("approved_by", "canary", "deprecation", "reason", "disabled_reason", "next_step"),
        still_called_by=_callers,
    )
    if record["findings"]:
        terminal.say("\n".join(["\nFindings", *_lines(record["findings"])]))
    terminal.say("\nManifest")
    terminal.say(
        _as_yaml({name: value for name, value in record["manifest"].items() if value not in ([], {})})
    )


def _as_yaml(document: Any) -> str:
    from textwrap import indent

    import yaml

    return indent(yaml.safe_dump(document, width=100, sort_keys=False, allow_unicode=True).rstrip(), "  ")
