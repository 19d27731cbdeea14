"""Who may use a skill as a step of a composite."""

from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route
from skill_registry.references import SkillId

commands = typer.Typer(rich_help_panel="Teams")


@commands.command()
def allow_step(
    skill: SkillId,
    teams: Annotated[list[str] | None, typer.Argument(metavar="[TEAM]...")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Their composites become unavailable.")] = False,
) -> None:
    """Let other teams use a skill as a step of their composites, or show who may."""
    api, path = terminal.connect(), route("skills", skill, "step-teams")
    allowed = api.get(path)
    if teams:
        before = set(allowed["teams"])
        allowed = api.put(path, {"teams": sorted(before - set(teams) if revoke else before | set(teams))})
    terminal.result(allowed, f"{skill} may be a step for: {', '.join(['its owner', *allowed['teams']])}.")
