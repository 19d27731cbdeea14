"""Where executors are, and who may use them: named services and reserved domains."""

from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route
from skill_registry.inputs import given

commands = typer.Typer(rich_help_panel="Ops")
services = terminal.add_group(commands, "services", "Names that manifests use in place of an address.")
domains = terminal.add_group(commands, "domains", "Reserve a domain for certain teams and executor hosts.")

Teams = Annotated[list[str], typer.Option("--team", help="Whose skills may use it. Repeatable.")]


@services.command("list")
def list_services() -> None:
    """List the services that you may use."""
    rows = terminal.connect().get(route("services"))["items"]
    terminal.table(rows, "name", "url", "teams", empty="No services.")


@services.command()
def bind(name: str, address: Annotated[str, typer.Argument(metavar="URL")], teams: Teams) -> None:
    """Bind a name to an address, or move it to another."""
    record = terminal.connect().put(route("services", name), {"url": address, "teams": teams})
    terminal.result(record, f"{name} is at {record['url']}, for: {', '.join(record['teams'])}")


@services.command()
def unbind(name: str) -> None:
    """Remove a name. Skills that use it fail until it is bound again."""
    terminal.result(terminal.connect().delete(route("services", name)), f"{name} is unbound.")


@domains.command("list")
def list_domains() -> None:
    """List the reserved domains."""
    rows = terminal.connect().get(route("domains"))["items"]
    terminal.table(rows, "name", "teams", "hosts", empty="No domain is reserved.")


@domains.command()
def reserve(
    name: str,
    teams: Teams,
    hosts: Annotated[list[str] | None, typer.Option("--host", help="By default, any. Repeatable.")] = None,
) -> None:
    """Reserve a domain, or change its reservation."""
    record = terminal.connect().put(route("domains", name), given(teams=teams, hosts=hosts))
    terminal.result(record, f"{name} is reserved for: {', '.join(record['teams'])}")


@domains.command()
def free(name: str) -> None:
    """Let any team use a domain again."""
    terminal.result(terminal.connect().delete(route("domains", name)), f"{name} is free.")
