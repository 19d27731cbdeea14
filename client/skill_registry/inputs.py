"""Reads values as people type them at a shell."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from skill_registry.exact_json import loads, sendable

OBJECT_HELP = "`name=text`, `name:=JSON`, a JSON object, or `@FILE` (`@-` for standard input)."
Context = Annotated[list[str] | None, typer.Option(metavar="NAME=TEXT", help="Written like arguments.")]


def read_object(items: Iterable[str] | None) -> dict[str, Any]:
    """Merges the items into one object. A later one wins, so a pair can amend a file."""
    merged: dict[str, Any] = {}
    for item in items or ():
        if item.startswith("@"):
            value = read_file(item[1:])
        elif item.lstrip().startswith(("{", "[")):
            value = _read_json(item, "the argument")
        elif pair := re.fullmatch(r"(.+?)(:?=)(.*)", item, re.DOTALL):
            name, sign, text = pair.groups()
            value = {name: text if sign == "=" else _read_json(text, name)}
        else:
            raise typer.BadParameter(f"{item!r} is none of these: {OBJECT_HELP}")
        if not isinstance(value, dict):
            raise typer.BadParameter(f"{item!r} is JSON, but not an object.")
        merged |= value
    return merged


def _read_json(text: str | bytes, source: str) -> Any:
    try:
        return sendable(loads(text))
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{source} is not valid JSON: {error}") from None


def read_file(path: str) -> Any:
    """The JSON in a file, or on standard input for `-`."""
    return _read_json(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes(), path)


def seconds(duration: str) -> float:
    if not (parts := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)([smhd])", duration)):
        raise typer.BadParameter(f"{duration!r} is not a duration. Write it like 90s, 15m, 12h or 30d.")
    return float(parts[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[parts[2]]


def given(**fields: Any) -> dict[str, Any]:
    """A request's body, without the options that were left out."""
    return {name: value for name, value in fields.items() if value is not None and value is not False}
