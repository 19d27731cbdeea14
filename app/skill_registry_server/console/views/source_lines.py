"""Puts each field error of a manifest beside the line that it is about."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import yaml

from skill_registry_server.core.errors import FieldError

_CONTEXT_LINES = 2
_MAX_COMPOSED = 100_000


class Line(NamedTuple):
    number: int
    text: str
    errors: list[FieldError]


def annotate_lines(source: str, errors: list[FieldError]) -> tuple[list[Line], list[FieldError]]:
    """The lines that have errors, with their neighbours, and the errors with no line, such as a missing field."""
    root = None
    if any(error.pointer for error in errors) and len(source) <= _MAX_COMPOSED:
        with suppress(yaml.YAMLError):
            root = yaml.compose(source, yaml.SafeLoader)
    texts = source.split("\n")
    placed: dict[int, list[FieldError]] = defaultdict(list)
    unplaced: list[FieldError] = []
    for error in errors:
        number = _line_of(root, error)
        (placed[number] if 0 < number <= len(texts) else unplaced).append(error)
    shown = {
        near for number in placed for near in range(number - _CONTEXT_LINES, number + _CONTEXT_LINES + 1)
    }
    return [Line(n, text, placed.get(n, [])) for n, text in enumerate(texts, 1) if n in shown], unplaced


def _line_of(node: yaml.Node | None, error: FieldError) -> int:
    """The deepest part of the pointer that was written, or the line that a syntax error names. 0 for none."""
    if not error.pointer:
        named = re.search(r"\bline (\d{1,9})", error.detail)
        return int(named[1]) if named else 0
    line = 0
    for part in error.pointer.split("/")[1:]:
        children = {}
        if isinstance(node, yaml.MappingNode):
            children = {str(key.value): (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            children = {str(index): (item, item) for index, item in enumerate(node.value)}
        if not (child := children.get(part.replace("~1", "/").replace("~0", "~"))):
            break
        start, node = child
        line = start.start_mark.line + 1
    return line
