"""Instruction skills as folders: `pull`, and the links that other installers use."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route
from skill_registry.inputs import given

commands = typer.Typer(rich_help_panel="Agents")
links = terminal.add_group(commands, "links", "Download links, for installers that send no token.")


@commands.command()
def pull(
    folder: Annotated[Path, typer.Argument(help="Gets a folder for each skill.", file_okay=False)],
    skills: Annotated[
        list[str] | None, typer.Argument(help="All that are granted, if none is named.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that were changed here.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove skills that are no longer offered.")] = False,
) -> None:
    """Install or update instruction skills in a folder."""
    from skill_registry import Client

    options = terminal.options
    client = Client(options.url, options.token, **given(timeout=options.timeout))
    pulled = client.pull(folder, skills or (), force=force, prune=prune)
    shown = [asdict(each) for each in pulled if terminal.options.json or each.outcome != "unchanged"]
    empty = "Everything is up to date." if pulled else "No instruction skill is granted to this token."
    terminal.table(shown, "name", "version", "outcome", "detail", empty=empty)
    counts = Counter(each.outcome for each in pulled)
    terminal.say(terminal.tally(counts))
    if counts["failed"]:
        raise typer.Exit(1)


@links.command("create")
def create_link(
    skills: Annotated[list[str], typer.Argument(help="Instruction skills that are granted to you.")],
    days: Annotated[float | None, typer.Option(help="Let the link expire after this many days.")] = None,
) -> None:
    """Make a link that can download these skills, and do nothing else. It is shown once."""
    link = terminal.connect().post(route("download-links"), {"skills": skills, "expires_in_days": days})
    terminal.result(
        link, f"Link {link['id']} is shown only now. Install with:\n  npx skills add {link['url']}"
    )


@links.command("list")
def list_links() -> None:
    """List your links that are not revoked. Ops see everyone's."""
    rows = terminal.connect().pages(route("download-links"))
    terminal.table(rows, "id", "principal", "created_at", "expires_at", "skills", empty="No links.")


@links.command("revoke")
def revoke_link(link_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Revoke a link at once."""
    terminal.result(terminal.connect().delete(route("download-links", link_id)), f"Revoked link {link_id}.")
