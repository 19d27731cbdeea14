from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route
from skill_registry.records import describe
from skill_registry.references import named_route

commands = typer.Typer(rich_help_panel="Teams")


@commands.command("list")
def list_skills(
    words: Annotated[list[str] | None, typer.Argument(help="Words that each skill's text contains.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="TEAM")] = None,
    status: Annotated[str | None, typer.Option(help="Such as draft, in_review or published.")] = None,
    domain: str | None = None,
    tag: str | None = None,
) -> None:
    """Browse the skills that you may see, unpublished ones too."""
    query = " ".join(words or ()) or None
    terminal.table(
        terminal.connect().pages(
            route("skills"), q=query, owner=owner, status=status, domain=domain, tag=tag
        ),
        *("id", "version"),
        status=lambda skill: skill["status"] if skill["disabled_reason"] is None else "disabled",
        level="permission_level",
        owner="owner",
        domain="domain",
        description="description",
        empty="No skills found.",
    )


@commands.command()
def show(reference: Annotated[str, typer.Argument(metavar="ID[@VERSION]")]) -> None:
    """Show a skill's current version and the others, or one version."""
    record = terminal.connect().get(named_route(reference))
    describe(record)
    if "versions" in record and not terminal.options.json:
        terminal.say()
        terminal.table(record["versions"], "version", "status", "updated_at", "published_at")
