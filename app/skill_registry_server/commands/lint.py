from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from skill_registry import terminal

commands = typer.Typer(rich_help_panel="Teams")


@commands.command()
def lint(
    paths: Annotated[list[Path], typer.Argument(help="Manifests, skill folders, trees, zip or tar.gz.")],
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings and risks too.")] = False,
) -> None:
    """Check skills without a server, and say how to fix each problem."""
    reports = [report for path in paths for report in _reports(path)]
    for report in reports:
        if report["findings"]:
            terminal.say(report["source"])
            for each in report["findings"]:
                pointer = f" {each['pointer']}" if each["pointer"] else ""
                text = f"  {each['severity']} {each['code']}{pointer}\n{each['message']}"
                terminal.say(text.replace("\n", "\n    "))
            terminal.say()
    counts = Counter(each["severity"] for report in reports for each in report["findings"])
    summary = terminal.tally(dict(counts.most_common()))
    terminal.result(reports, f"{len(reports)} checked: {summary or 'nothing to fix'}.")
    if counts["error"] or (strict and (counts["warning"] or counts["risk"])):
        raise typer.Exit(1)


def _reports(path: Path) -> list[dict[str, Any]]:
    from skill_registry_server.bundles.risks import command_risks
    from skill_registry_server.host.local import Unreadable, read_local
    from skill_registry_server.manifest.lint import lint

    reports: list[dict[str, Any]] = []
    for skill in read_local(path):
        if isinstance(skill, Unreadable):
            error = {"code": "invalid_manifest", "message": skill.problem, "severity": "error", "pointer": ""}
            reports.append({"source": skill.label, "id": None, "findings": [error]})
        else:
            found = (*command_risks(skill.manifest), *skill.findings, *lint(skill.manifest))
            findings = [finding.model_dump() for finding in found]
            reports.append({"source": skill.label, "id": skill.manifest.id, "findings": findings})
    return reports
