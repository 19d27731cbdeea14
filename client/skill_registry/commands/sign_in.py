"""Signing in to the console, and linking company identities."""

from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route

commands = typer.Typer(rich_help_panel="Access")
identities = typer.Typer(no_args_is_help=True)
commands.add_typer(identities, name="identities", help="Which company sign-in is which principal.")
Subject = Annotated[str, typer.Argument(help="The provider's `sub` for the person.")]


@commands.command()
def console() -> None:
    """Print a link that signs you in to the console, once."""
    link = terminal.connect().post(route("me", "sign-in-links"), {})
    terminal.result(link, link["url"])


@identities.command("list")
def list_identities(principal: str) -> None:
    """List a principal's identities."""
    rows = terminal.connect().get(route("principals", principal, "identities"))["items"]
    terminal.table(rows, "issuer", "subject", "follows_groups", "linked_at", empty="No identities.")


@identities.command()
def link(principal: str, subject: Subject) -> None:
    """Make a company identity sign in as this principal."""
    record = terminal.connect().post(route("principals", principal, "identities"), {"subject": subject})
    terminal.result(record, f"{subject} now signs in as {principal}.")


@identities.command()
def unlink(principal: str, subject: Subject) -> None:
    """Unlink an identity from a principal, and end its sessions."""
    record = terminal.connect().delete(route("principals", principal, "identities"), subject=subject)
    terminal.result(record, f"{subject} no longer signs in as {principal}.")
