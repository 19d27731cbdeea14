"""Listing an agent's skills, invoking them by hand, and verifying receipts."""

from typing import Annotated, Any

import typer

from skill_registry import exact_json, terminal
from skill_registry.connection import route
from skill_registry.errors import RegistryError
from skill_registry.inputs import OBJECT_HELP, Context, given, read_file, read_object
from skill_registry.references import Reference, SkillId, split, version_route

commands = typer.Typer(rich_help_panel="Agents")

WAITS_FOR_APPROVAL = 4  # an exit code: the call has neither run nor failed
Arguments = Annotated[list[str] | None, typer.Argument(help=OBJECT_HELP)]
Key = Annotated[str | None, typer.Option(help="An idempotency key: a repeat will not run again.")]


@commands.command()
def skills(
    of: Annotated[str | None, typer.Option(metavar="AGENT", help="For ops: what that agent lists.")] = None,
    domain: str | None = None,
    tag: str | None = None,
    context: Context = None,
) -> None:
    """List the skills that this token may invoke."""
    path = route("me", "skills") if of is None else route("principals", of, "skills")
    listed = terminal.connect().get(path, domain=domain, tag=tag, context=_as_param(context))
    if terminal.options.json:
        terminal.print_json(listed)
        return
    terminal.table(
        listed["skills"],
        *("id", "version", "kind"),
        level="permission_level",
        approval="requires_approval",
        description="description",
        empty="No skill is available. Only a grant lets anyone invoke: see `skill-registry grants add`.",
    )
    for skill in listed["unavailable"]:
        terminal.say(f"{skill['id']} is unavailable: {skill['reason']}")


@commands.command(rich_help_panel="Access")
def why(agent: str, skill: SkillId, context: Context = None) -> None:
    """Say why an agent does or does not see a skill."""
    result = terminal.connect().get(route("principals", agent, "skills", skill), context=_as_param(context))
    sees = f"sees {skill}@{result['version']}" if result["visible"] else f"does not see {skill}"
    terminal.result(result, f"{agent} {sees}. {result['reason']}")


def _as_param(context: list[str] | None) -> str | None:
    return exact_json.dumps(read_object(context)) if context else None


@commands.command()
def invoke(
    reference: Annotated[str, typer.Argument(metavar="ID[@VERSION]", help="The version may be a range.")],
    arguments: Arguments = None,
    context: Context = None,
    key: Key = None,
    trace: Annotated[str | None, typer.Option(metavar="ID", help="Groups calls in the log.")] = None,
    summary_only: Annotated[
        bool, typer.Option("--summary-only", help="Print only the summary. The data is kept a day.")
    ] = False,
) -> None:
    """Call a skill, and print its result."""
    skill, version = split(reference)
    body = given(skill=skill, version=version, trace_id=trace, summary_only=summary_only)
    body |= _call_body(arguments, context)
    _show(terminal.connect().request("POST", route("invoke"), json=body, headers=_headers(key)), summary_only)


@commands.command("try", rich_help_panel="Teams")
def try_version(
    reference: Reference, arguments: Arguments = None, context: Context = None, key: Key = None
) -> None:
    """Call an approved version before it is published. The call is real."""
    api = terminal.connect()
    path = version_route(api, reference, "approved") + "/try"
    _show(api.request("POST", path, json=_call_body(arguments, context), headers=_headers(key)))


def _headers(key: str | None) -> dict[str, bytes]:
    return {} if key is None else {"Idempotency-Key": key.encode()}


def _call_body(arguments: list[str] | None, context: list[str] | None) -> dict[str, Any]:
    return {"arguments": read_object(arguments), "context": read_object(context) or None}


def _show(result: dict[str, Any], summary_only: bool = False) -> None:
    """Print a call's response. The data is alone on standard output, so that it can be piped."""
    waits = result["code"] == "approval_required"
    if terminal.options.json:
        terminal.print_json(result)
    elif waits:
        terminal.warn(
            "The call waits for approval. Repeat it once an approver has run:\n"
            f"  skill-registry approvals approve {result['approval_id']}"
        )
    else:
        coerced = [f"Coerced {each['pointer']}: {each['detail']}" for each in result["mended"]]
        data_withheld = summary_only and result["data"] is None
        remark = result["message" if data_withheld else "summary"]
        for note in filter(None, [result["deprecation"], *coerced, remark]):
            terminal.warn(note)
        terminal.print_json(result["summary" if data_withheld else "data"])
    if waits:
        raise typer.Exit(WAITS_FOR_APPROVAL)


@commands.command()
def verify(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A call's response; `-` for standard input.")],
) -> None:
    """Check by its receipt that the registry gave exactly this answer."""
    verdict = terminal.connect().post(route("receipts", "verify"), read_file(file))
    if not verdict["valid"]:
        raise RegistryError("The registry did not give this answer.")
    terminal.result(verdict, "The registry gave exactly this answer.")
