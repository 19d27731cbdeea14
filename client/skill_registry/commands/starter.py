import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skill_registry import terminal

commands = typer.Typer(rich_help_panel="Teams")

_STARTER = """\
id: {id}
version: 0.1.0
# read, write or admin. Above read, each call needs approval unless `requires_approval` is false.
permission_level: {level}

# The model chooses a skill by these. Say when to use it, rather than how it works.
description: Use when a user asks about one item, and gives its number.
when_to_use:
  - The user gives an item number.
when_not_to_use:
  - The user describes an item without its number.
fallback: Without an item number, ask for it. Never guess one.

# JSON Schema. The executor only ever sees arguments that fit it.
parameters:
  type: object
  properties:
    item_id:
      type: string
      description: The item's number, taken from the user's message, such as B204.
  required: [item_id]

# The agent only ever sees replies that fit this.
output:
  type: object

# Requests, with the arguments that they should lead to. Search learns from them.
examples:
  - input: Tell me about item B204.
    output: {{item_id: B204}}
  - input: What is C17?
    output: {{item_id: C17}}

# The registry posts the arguments here as JSON, and takes the JSON reply as the result.
executor:
  type: http
  url: {url}
  timeout_seconds: 10

changelog: First release.
"""


class LevelChoice(StrEnum):
    read = "read"
    write = "write"
    admin = "admin"


@commands.command()
def init(
    skill_id: Annotated[str, typer.Argument(metavar="ID", help="Such as item_lookup.")],
    executor: Annotated[str, typer.Option(metavar="URL", help="Where to call the skill.")] = (
        "http://127.0.0.1:9001/"
    ),
    level: Annotated[LevelChoice, typer.Option(help="What the skill may change.")] = LevelChoice.read,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="ID.yaml by default.")] = None,
) -> None:
    """Write a starter manifest. An existing file is never overwritten."""
    if not re.fullmatch(r"(?=.{1,64}$)[a-z][a-z0-9]*([_-][a-z0-9]+)*", skill_id):
        rule = "start with a letter, and use up to 64 lower-case letters and digits, joined by single _ or -."
        raise typer.BadParameter(rule, param_hint="ID")
    path = output or Path(f"{skill_id}.yaml")
    with path.open("x", encoding="utf-8") as file:
        file.write(_STARTER.format(id=json.dumps(skill_id), level=level, url=json.dumps(executor)))
    terminal.result({"path": str(path)}, f"Wrote {path}. Edit it, then:  skill-registry register {path}")
