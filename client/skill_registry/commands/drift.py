"""Comparing MCP skills with their servers."""

import typer

from skill_registry import terminal
from skill_registry.connection import route

commands = typer.Typer(rich_help_panel="Teams")


@commands.command()
def drift() -> None:
    """Compare MCP skills with their servers now. Exits with 1 if a tool has changed since review."""
    report = terminal.connect().post(route("drift"))
    lines = []
    for each in report["items"]:
        state = f"is stopped, as {each['reason']}" if each["reason"] else "has changed, and still runs"
        lines.append(f"{each['id']} {each['version']}{' (superseded)' * each['superseded']} {state}.")
        if not each["superseded"]:
            lines += [f"  {change['message']}" for change in each["changes"]]
            lines += [f"  Proposed as {each['id']}@{each['draft']}."] if each["draft"] else []
    changed = sum(not each["superseded"] for each in report["items"])
    terminal.result(
        report, "\n".join([*lines, f"Versions compared: {report['checked']}. Changed: {changed}."])
    )
    for server in report["unreachable"]:
        terminal.warn(
            f"Not compared: {', '.join(server['skills'])}. Their server gave no list: {server['detail']}"
        )
    if changed:
        raise typer.Exit(1)
