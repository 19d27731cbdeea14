"""A gap: something that one schema allows, and another may not."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from skill_registry_server.core import jsontext

MAX_PATH = 240
Reason = Literal[
    "values",  # `detail` names them
    "absence",  # the field can be left out
    "forbidden",  # only the first schema declares the field
    "unchecked",  # only the second declares it, and the first lets other values through
    "unproven",  # `detail` names the rule that could not be shown to hold
]


class Gap(NamedTuple):
    path: str
    reason: Reason
    detail: str = ""


def show(value: Any) -> str:
    """The value as JSON, shortened for a message."""
    text = jsontext.dumps(value)
    return text if len(text) <= 80 else text[:77] + "..."


def join_words(words: Sequence[str], conjunction: str = "or") -> str:
    """As in "a, b or c"."""
    if len(words) > 7:
        words = [*words[:6], f"{len(words) - 6} more"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]


def child_path(path: str, name: str) -> str:
    if len(path) > MAX_PATH:
        path = f"{path[: MAX_PATH // 3]}…{path[-MAX_PATH // 2 :]}"
    return f"{path}.{name}" if name.replace("-", "_").isidentifier() else f"{path}[{show(name)}]"
