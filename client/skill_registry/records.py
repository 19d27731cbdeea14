"""How commands show a version."""

from typing import Any

from skill_registry import terminal
from skill_registry.references import label


def finding_text(finding: dict[str, Any]) -> str:
    return ": ".join(filter(None, (finding["severity"], finding.get("pointer"), finding["message"])))


def _lines(findings: list[dict[str, Any]]) -> list[str]:
    return [f"  {finding_text(each)}" for each in findings]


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
