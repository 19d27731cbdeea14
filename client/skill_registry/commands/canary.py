from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import Connection, route
from skill_registry.errors import RegistryError
from skill_registry.records import report
from skill_registry.references import LIVE, Reference, label, split

commands = typer.Typer(rich_help_panel="Ops")
canary = terminal.add_group(commands, "canary", "Watch, widen, promote or abort a canary.")


def _canary_route(api: Connection, reference: str) -> str:
    skill, version = split(reference)
    if version is None:
        versions = api.get(route("skills", skill))["versions"]
        canaries = [each["version"] for each in versions if each["canary"] and each["status"] in LIVE]
        if len(canaries) != 1:
            names = ", ".join(f"{skill}@{each}" for each in canaries)
            raise RegistryError(f"Name a version: {names}." if canaries else f"{skill} has no live canary.")
        version = canaries[0]
    return route("skills", skill, "versions", version, "canary")


@canary.command()
def show(reference: Reference) -> None:
    """Compare a canary's recent calls with the stable version's."""
    api = terminal.connect()
    result = api.get(_canary_route(api, reference))
    terminal.result(result, f"{label(result)} goes to: {', '.join(result['agents']) or 'no agent yet'}.")
    if not terminal.options.json:
        sides = [("canary", result["version"]), ("stable", result["stable_version"])]
        rows = [result[side] | {"side": side, "version": version} for side, version in sides]
        terminal.table(rows, "side", "version", "calls", "failed", "rejected")


@canary.command()
def widen(
    reference: Reference,
    percent: Annotated[float | None, typer.Option(help="The new share of agents.")] = None,
    agents: Annotated[
        list[str] | None, typer.Option("--agent", help="An agent to add; repeat for more.")
    ] = None,
) -> None:
    """Give a canary to more agents. Those that have it keep it."""
    api = terminal.connect()
    report(api.post(_canary_route(api, reference) + "/widen", {"percent": percent, "agents": agents or []}))


@canary.command()
def promote(reference: Reference) -> None:
    """Give a canary to everyone."""
    api = terminal.connect()
    report(api.post(_canary_route(api, reference) + "/promote"))


@canary.command()
def abort(reference: Reference, reason: Annotated[str, typer.Option(help="For the audit log.")]) -> None:
    """Roll a canary back."""
    api = terminal.connect()
    report(api.post(_canary_route(api, reference) + "/abort", {"reason": reason}))
