import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skill_registry import terminal
from skill_registry.errors import RegistryError

if TYPE_CHECKING:
    from skill_registry_server.host.environment import ProcessLimits
    from skill_registry_server.host.pool import RunnerPool
    from skill_registry_server.host.server import Handler

commands = typer.Typer(rich_help_panel="Teams")

Memory = Annotated[int, typer.Option("--memory", min=64, metavar="MIB", help="The memory limit of a call.")]
Variables = Annotated[
    list[str] | None, typer.Option("--env", metavar="NAME", help="Pass this variable on to the skills.")
]


@commands.command()
def host(
    folder: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="Serve only its skills. Else all of the team's."),
    ] = None,
    address: Annotated[str, typer.Option("--host", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8100,
    team: Annotated[list[str] | None, typer.Option(help="Whose skills. Else the token's only team.")] = None,
    public_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The host name in the skills' executor URL.")
    ] = None,
    replace_secret: Annotated[
        bool, typer.Option("--replace-secret", help="Make the registry sign with this host's secret.")
    ] = False,
    dev: Annotated[
        bool, typer.Option("--dev", help="Run the folder as it is, unreviewed, for unsigned local calls.")
    ] = False,
    max_calls: Annotated[int, typer.Option(min=1, max=200, help="How many calls run at once.")] = 16,
    memory: Memory = 512,
    env: Variables = None,
) -> None:
    """Serve Python skills as executors: reviewed code only, for calls that the registry signed."""
    limits = _limits(memory, env)

    import socket

    import uvloop

    from skill_registry_server.host.development import LOOPBACK, DevelopmentHost
    from skill_registry_server.host.pool import RunnerPool
    from skill_registry_server.host.server import serve

    if dev and (folder is None or address not in LOOPBACK):
        raise RegistryError("--dev needs a folder, and listens only on this machine's own address.")
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError as error:
        raise RegistryError(f"Cannot listen on {address}, port {port}: {error.strerror}.") from None
    url = f"http://{f'[{address}]' if ':' in address else address}:{listener.getsockname()[1]}"
    pool = RunnerPool(limits, max_calls)
    if dev and folder:
        terminal.warn("Development mode: unreviewed code runs for anyone on this machine.")
        handle: Handler = DevelopmentHost(pool, folder).handle
    else:
        names = public_host or (["127.0.0.1", "localhost"] if address in LOOPBACK else [])
        handle = _reviewed_handler(pool, folder, team, names, replace_secret)
    uvloop.run(serve(listener, handle, pool, lambda: terminal.result({"url": url}, f"Serving at {url}")))


def _reviewed_handler(
    pool: "RunnerPool", folder: Path | None, teams: list[str] | None, names: list[str], replace: bool
) -> "Handler":
    from skill_registry_server.host.enrolment import enrol, own_team
    from skill_registry_server.host.reviewed import ReviewedHost
    from skill_registry_server.host.signatures import derived_secret

    api = terminal.connect()
    teams = teams or [own_team(api)]
    secret = os.environ.get("SKILL_REGISTRY_HOST_SECRET", "").strip() or derived_secret(api.address.token)
    try:
        served = ReviewedHost(pool, api, secret, teams, folder)
    except ValueError:
        raise RegistryError("In SKILL_REGISTRY_HOST_SECRET, what follows whsec_ must be base64.") from None
    if folder and not served.keys:
        raise RegistryError(f"{folder} has no @skill function, and no SKILL.yaml with an `entry`.")
    for team in teams:
        enrol(api, team, secret, names, replace=replace)
    skills = ", ".join(sorted(served.keys)) or "every skill"
    terminal.say(f"Hosting, for the team {', '.join(teams)}, the reviewed versions of {skills}.")
    return served.handle


@commands.command()
def test(
    folder: Annotated[
        Path, typer.Argument(exists=True, help="A skill's folder, a tree of them, or a script.")
    ],
    context: Annotated[str, typer.Option(metavar="JSON", help="The context of every call.")] = "{}",
    writes: Annotated[
        bool, typer.Option("--writes", help="Also send boundary inputs to skills that may write.")
    ] = False,
    memory: Memory = 512,
    env: Variables = None,
) -> None:
    """Run Python skills on their samples and on boundary inputs, without a server."""
    limits = _limits(memory, env)

    import asyncio
    from collections import Counter
    from dataclasses import asdict

    from skill_registry_server.core import jsontext
    from skill_registry_server.host.testing import check_folder

    results = asyncio.run(check_folder(folder, limits, _parse_context(context), writes=writes))
    for each in results:
        if each.verdict != "passed":
            given = "" if each.arguments is None else f"\n  with {jsontext.dumps(each.arguments)[:200]}"
            terminal.say(f"{each.verdict.upper()} {each.skill}, {each.case}{given}\n  {each.detail}")
    for skill, count in Counter(each.skill for each in results if each.verdict == "passed").items():
        terminal.say(f"{skill}: {count} passed")
    counts = Counter(each.verdict for each in results)
    summary = terminal.tally(counts)
    terminal.result([asdict(each) for each in results], f"{summary}.")
    if counts["failed"]:
        raise typer.Exit(1)


def _parse_context(text: str) -> dict[str, Any]:
    from skill_registry_server.host.development import json_object
    from skill_registry_server.host.outcomes import CallFailed

    try:
        return json_object(text.encode(errors="replace"), "--context")
    except CallFailed as failed:
        raise RegistryError(str(failed)) from None


def _limits(memory: int, variables: list[str] | None) -> "ProcessLimits":
    from skill_registry_server.host.environment import ProcessLimits, forwarded_variables, hide_from_children

    if sys.platform == "win32":
        raise RegistryError("Skills run in forked processes, which Windows lacks. Use WSL or a container.")
    if terminal.options.token:
        raise RegistryError(
            "A skill could read --token from the process list. Set SKILL_REGISTRY_TOKEN instead."
        )
    hide_from_children()
    return ProcessLimits(memory, forwarded_variables(variables or ()))
