import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from skill_registry import terminal
from skill_registry.errors import RegistryError
from skill_registry.inputs import seconds

if TYPE_CHECKING:
    from skill_registry.connection import Connection
    from skill_registry_server.host.environment import ProcessLimits
    from skill_registry_server.host.pool import RunnerPool
    from skill_registry_server.host.server import Handler
    from skill_registry_server.host.stdio.config import StdioServer

commands = typer.Typer(rich_help_panel="Teams")

_STDIO = "MCP servers"
Memory = Annotated[int, typer.Option("--memory", min=64, metavar="MIB", help="The memory limit of a call.")]
Variables = Annotated[
    list[str] | None, typer.Option("--env", metavar="NAME", help="Pass this variable on to the skills.")
]


@commands.command()
def host(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FOLDER | FILE.json | -- COMMAND]",
            help="A folder of Python skills, or MCP servers that speak stdio. Else all the team's Python skills.",
        ),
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
    max_calls: Annotated[
        int, typer.Option(min=1, max=200, help="How many calls to Python skills run at once.")
    ] = 16,
    memory: Memory = 512,
    env: Variables = None,
    server: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Serve only this server of the file.", rich_help_panel=_STDIO),
    ] = None,
    register: Annotated[
        bool, typer.Option("--register", help="Submit the servers' tools for review.", rich_help_panel=_STDIO)
    ] = False,
    publish: Annotated[
        bool,
        typer.Option(
            "--publish", help="Submit them, and publish each once approved.", rich_help_panel=_STDIO
        ),
    ] = False,
    max_processes: Annotated[
        int, typer.Option(min=1, help="Each agent has its own for each server.", rich_help_panel=_STDIO)
    ] = 32,
    idle: Annotated[
        str,
        typer.Option(
            metavar="DURATION", help="End a process after this long unused.", rich_help_panel=_STDIO
        ),
    ] = "30m",
) -> None:
    """Serve Python skills or stdio MCP servers as executors, for calls that the registry signed."""
    limits, idle_seconds = _limits(memory, env), seconds(idle)

    import socket

    import uvloop

    from skill_registry_server.host.development import LOOPBACK, DevelopmentHost
    from skill_registry_server.host.pool import RunnerPool
    from skill_registry_server.host.server import serve_functions

    folder = Path(source[0]) if source and len(source) == 1 and Path(source[0]).is_dir() else None
    if dev and (folder is None or address not in LOOPBACK):
        raise RegistryError("--dev needs a folder, and listens only on this machine's own address.")
    servers = _stdio_servers(source, server or [], limits.variables) if source and not folder else []
    if not servers and (server or register or publish):
        raise RegistryError(
            "--server, --register and --publish need a JSON file of MCP servers, or a command."
        )
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError as error:
        raise RegistryError(f"Cannot listen on {address}, port {port}: {error.strerror}.") from None
    port = listener.getsockname()[1]
    url = _url(address, port)
    names = public_host or (["127.0.0.1", "localhost"] if address in LOOPBACK else [])

    def ready() -> None:
        terminal.result({"url": url}, f"Serving at {url}")

    if not servers:
        pool = RunnerPool(limits, max_calls)
        if dev and folder:
            terminal.warn("Development mode: unreviewed code runs for anyone on this machine.")
            handle: Handler = DevelopmentHost(pool, folder).handle
        else:
            handle = _reviewed_handler(pool, folder, team, names, replace_secret)
        uvloop.run(serve_functions(listener, handle, pool, ready))
        return

    from skill_registry_server.host.enrolment import enrol
    from skill_registry_server.host.signatures import Verifier
    from skill_registry_server.host.stdio.serving import serve_stdio

    api, teams, secret = _identity(team)
    submits = register or publish
    if submits and (len(teams) > 1 or not names):
        raise RegistryError("To submit the tools, give one --team, and the host's name with --public-host.")
    for each in teams:
        enrol(api, each, secret, names, replace=replace_secret)
    public_url = _url(public_host[0], port) if public_host else url

    def stdio_ready(started: list["StdioServer"]) -> None:
        if submits:
            _submit_tools(started, url, public_url, teams[0], publish)
        for each in started:
            terminal.say(f"Hosting {each.label} at {public_url}/{quote(each.path)}")
        if not (submits and terminal.options.json):  # A script gets one document, which `batch review` reads.
            ready()

    uvloop.run(serve_stdio(listener, servers, Verifier(secret), max_processes, idle_seconds, stdio_ready))


def _url(name: str, port: int) -> str:
    """The address of a host name, unless that has a port of its own."""
    if name.count(":") == 1:
        return f"http://{name}"
    return f"http://{f'[{name}]' if ':' in name else name}:{port}"


def _stdio_servers(source: list[str], only: list[str], variables: dict[str, str]) -> list["StdioServer"]:
    from skill_registry_server.host.stdio.config import from_command, from_file

    if len(source) == 1 and Path(source[0]).suffix.lower() in (".json", ".jsonc", ".json5"):
        return from_file(Path(source[0]), only, variables)
    try:
        return [from_command(source, variables)]
    except RegistryError as error:
        raise RegistryError(
            f"{source[0]} is no folder or .json file, so it was read as a command. {error}"
        ) from None


def _submit_tools(servers: list["StdioServer"], url: str, public_url: str, owner: str, publish: bool) -> None:
    from skill_registry_server.commands.importing import import_hosted

    paths = [quote(each.path) for each in servers]
    # The report names each tool that was refused. The others are served.
    with suppress(typer.Exit):
        import_hosted({f"{url}/{path}": f"{public_url}/{path}" for path in paths}, owner, publish)


def _identity(teams: list[str] | None) -> tuple["Connection", list[str], str]:
    """The host's connection to the registry, its teams and its signing secret."""
    from skill_registry_server.host.enrolment import own_team
    from skill_registry_server.host.signatures import host_secret

    api = terminal.connect()
    return api, teams or [own_team(api)], host_secret(api.address.token)


def _reviewed_handler(
    pool: "RunnerPool", folder: Path | None, teams: list[str] | None, names: list[str], replace: bool
) -> "Handler":
    from skill_registry_server.host.enrolment import enrol
    from skill_registry_server.host.reviewed import ReviewedHost

    api, teams, secret = _identity(teams)
    served = ReviewedHost(pool, api, secret, teams, folder)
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
