"""How commands show a contract diff, and what a reviewer should know first."""

from typing import Any

from skill_registry import terminal

_MAX_TEXT_LINES = 40


def diff_lines(diff: dict[str, Any]) -> list[str]:
    versions = f"{diff['id']} {diff['from_version']} -> {diff['to_version']}"
    if not diff["changes"]:
        return [f"{versions}: nothing changed."]
    lines = [f"{versions}: a {diff['step']} step."]
    for change in diff["changes"]:
        lines.append(f"  {change['step']}  {_one_line(change['message'])}")
        lines += [f"         {line}" for line in _text_diff(change["before"], change["after"])]
    return lines


def _text_diff(before: str | None, after: str | None) -> list[str]:
    from difflib import unified_diff

    compared = unified_diff((before or "").splitlines(), (after or "").splitlines(), n=0, lineterm="")
    lines = [f"{line[0]} {line[1:]}" for line in list(compared)[2:] if line[0] != "@"]
    rest = len(lines) - _MAX_TEXT_LINES
    return [*lines[:_MAX_TEXT_LINES], f"({rest} more lines; --json has them all)"] if rest > 0 else lines


def comment_lines(comments: list[dict[str, Any]]) -> list[str]:
    lines = []
    for comment in comments:
        decision = f" ({comment['decision']})" if comment["decision"] else ""
        lines.append(f"  {comment['author']}{decision}, {comment['at'][:16].replace('T', ' ')} UTC")
        lines += [f"    {line}" for line in comment["text"].splitlines()]
    return lines


def describe_risks(sheet: dict[str, Any]) -> None:
    """For people: the part of `GET V/review` that comes before the version's own record."""
    sections = {
        "Risks": [f"  {_one_line(each['message'])}" for each in sheet["risks"]] or ["  None found."],
        "Warnings": [f"  {_one_line(each['message'])}" for each in sheet["warnings"]],
        "Changes": [f"  {line}" for line in diff_lines(sheet["diff"])] if sheet["diff"] else [],
        "Comments": comment_lines(sheet["comments"]),
    }
    for title, lines in sections.items():
        if lines:
            terminal.say("\n".join([title, *lines, ""]))


def _one_line(text: str) -> str:
    return " ".join(text.split())
