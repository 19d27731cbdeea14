"""Reads JSON objects as people type them at a shell."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

OBJECT_HELP = "`name=text`, `name:=JSON`, a JSON object, or `@FILE` (`@-` for standard input)."


def read_object(items: Iterable[str] | None) -> dict[str, Any]:
    """Merges the items into one object. A later one wins, so a pair can amend a file."""
    merged: dict[str, Any] = {}
    for item in items or ():
        if item.startswith("@"):
            content = sys.stdin.buffer.read() if item == "@-" else Path(item[1:]).read_bytes()
            value = _read_json(content, item)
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
        value = json.loads(text)
        # Python reads NaN, 1e999 and half a surrogate pair, none of which can be sent.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{source} is not valid JSON: {error}") from None
    return value
