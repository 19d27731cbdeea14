from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route
from skill_registry.references import Reference, version_route

commands = typer.Typer(rich_help_panel="Reviewers")


@commands.command()
def files(
    reference: Reference,
    path: Annotated[str | None, typer.Argument(help="Print this file.")] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show what changed since the last release.")] = False,
    against: Annotated[str | None, typer.Option(metavar="VERSION", help="Compare with this version.")] = None,
) -> None:
    """List a version's files, print one, or show how they changed."""
    api = terminal.connect()
    version = version_route(api, reference, "in_review")
    if diff or against:
        found = api.get(f"{version}/file-diff", against=against)
        found["items"] = [each for each in found["items"] if path in (None, each["path"])]
        shown = [
            each["diff"] or f"{each['path']}: {each['change']} ({each['omitted']})\n"
            for each in found["items"]
        ]
        terminal.result(found, "".join(shown).rstrip("\n") or "No file changed.")
    elif path is None:
        terminal.table(api.get(f"{version}/files")["items"], "path", "digest", empty="It has no files.")
    else:
        reply = api.send("GET", version + route("files", *path.split("/")).removeprefix("/v1"))
        is_screen = typer.get_binary_stream("stdout").isatty()
        typer.echo(terminal.inert(reply.text) if is_screen else reply.content, nl=False)
