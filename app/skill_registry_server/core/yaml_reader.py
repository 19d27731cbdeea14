"""YAML 1.2 as JSON values. libyaml supplies the syntax; what each scalar means is decided here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import yaml

from skill_registry_server.core.errors import TooLarge
from skill_registry_server.core.jsontext import too_deep, too_many_values
from skill_registry_server.core.messages import quote

MAX_ALIASED_CHARACTERS = 1024 * 1024

_CONSTANTS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
# A leading zero or plus would be lost in a number, so 007 and +8613800000000 stay text.
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*)")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN)")
_TAGS: dict[str, tuple[type, ...]] = {
    f"tag:yaml.org,2002:{name}": types
    for name, types in {
        "str": (str,),
        "int": (int,),
        "float": (float, int, Decimal),
        "bool": (bool,),
        "null": (type(None),),
        "map": (dict,),
        "seq": (list,),
    }.items()
}
# libyaml breaks lines at these, as YAML 1.1 did. They pass through it as noncharacters.
_OLD_BREAKS, _PLACEHOLDERS = "\x85\u2028\u2029", "\ufdd0\ufdd1\ufdd2"


class _Anchored(NamedTuple):
    value: Any
    characters: int
    height: int


@dataclass(slots=True)
class _OpenCollection:
    """A mapping or list whose end has not come yet."""

    value: Any
    anchor: str | None
    start_offset: int
    height: int = 1
    key: str | None = None
    merging: bool = False
    merged: list[dict[str, Any]] | None = None


def read_yaml(text: str, max_depth: int, max_values: float, parse_float: Callable[[str], Any]) -> Any:
    """Parse one document. Raises ValueError, naming the line, or TooLarge."""
    has_old_breaks = any(character in text for character in _OLD_BREAKS)
    if has_old_breaks:
        text = text.translate(str.maketrans(_OLD_BREAKS, _PLACEHOLDERS))
    builder = _Builder(max_depth, parse_float)
    try:
        event: Any
        for event in yaml.parse(text, yaml.CSafeLoader):
            if has_old_breaks and isinstance(event, yaml.ScalarEvent):
                event.value = event.value.translate(str.maketrans(_PLACEHOLDERS, _OLD_BREAKS))
            builder.feed(event)
            if builder.values > max_values:
                raise too_many_values(max_values)
    except ValueError as error:
        raise ValueError(f"line {event.start_mark.line + 1}: {error}") from None
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            raise too_deep(max_depth) from None
        raise ValueError(_describe_syntax_error(error)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ValueError(f"line {line} holds a control character; remove it") from None
    return builder.document


def _describe_syntax_error(error: Any) -> str:
    mark, context = error.problem_mark, error.context_mark
    detail = f"broken YAML at line {mark.line + 1}, column {mark.column + 1}: {error.problem}"
    if context and context.line != mark.line:
        detail += f", {error.context} that starts at line {context.line + 1}"
    if "mapping values" in error.problem:
        detail += "; check the indentation, and put text that holds `: ` in quotes"
    elif "any token" in error.problem or "tab" in error.problem:
        detail += "; indent with spaces, not tabs, and put text that starts with @, ` or % in quotes"
    return detail


class _Builder:
    """Builds the document from libyaml's events."""

    def __init__(self, max_depth: int, parse_float: Callable[[str], Any]) -> None:
        self._parse_float = parse_float
        self.document: Any = None
        self.values = 0
        self._max_depth = max_depth
        self._open: list[_OpenCollection] = []
        self._anchors: dict[str, _Anchored] = {}
        self._characters = 0
        self._aliased = 0

    def feed(self, event: Any) -> None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            self._scalar(event)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            value = _check_tag({} if kind is yaml.MappingStartEvent else [], event.tag)
            self._check_depth(1)
            self._anchors.pop(event.anchor, None)
            self._open.append(_OpenCollection(value, event.anchor, self._characters))
            self._characters += 2
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._close(self._open.pop())
        elif kind is yaml.AliasEvent:
            self._alias(event.anchor)

    def _scalar(self, event: Any) -> None:
        text, parent = event.value, self._open[-1] if self._open else None
        is_key = parent is not None and parent.key is None and type(parent.value) is dict
        value = text
        if parent and is_key:
            parent.merging = text == "<<" and not event.style
        elif event.tag != "tag:yaml.org,2002:str" and (event.tag or not event.style):
            value = _plain_scalar(text, self._parse_float)
            if parent and parent.key == "version" and type(value) is float and repr(value) != text:
                value = text  # 1.10 is not 1.1.
        self._characters += len(text) + 2
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, len(text) + 2, 0)
        self._add(_check_tag(value, event.tag) if event.tag else value, 0)

    def _alias(self, name: str) -> None:
        if name not in self._anchors:
            raise ValueError(
                f"the alias *{name[:60]} names no anchor that ends before it, and cannot refer to itself; "
                "if this is text, put it in quotes"
            )
        value, characters, height = self._anchors[name]
        self._characters += characters
        self._aliased += characters
        if self._aliased > MAX_ALIASED_CHARACTERS:
            raise TooLarge("The document's YAML aliases expand to more than 1 MiB. Use fewer of them.")
        self._check_depth(height)
        self._add(_copy(value), height)

    def _close(self, done: _OpenCollection) -> None:
        if done.merged:
            inherited: dict[str, Any] = {}
            for source in done.merged:
                inherited.update({key: value for key, value in source.items() if key not in inherited})
            done.value = inherited | done.value
        if done.anchor:
            self._anchors[done.anchor] = _Anchored(
                done.value, self._characters - done.start_offset, done.height
            )
        self._add(done.value, done.height)

    def _add(self, value: Any, height: int) -> None:
        if not self._open:
            if value is not None:
                if self.document is not None:
                    raise ValueError("a second document ends here; send one document at a time, without ---")
                self.document = value
            return
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.value) is list:
            parent.value.append(value)
            self.values += 1
        elif parent.key is None:
            if type(value) is not str:
                raise ValueError("a key must be text; put text that starts with { or [ in quotes")
            if value in parent.value or (parent.merging and parent.merged is not None):
                raise ValueError(f"duplicate key {quote(value)}; keep one of them")
            parent.key = value
            self.values += 1
        elif parent.merging:
            parent.merged = value if type(value) is list else [value]
            if not all(type(source) is dict for source in parent.merged):
                raise ValueError("<< merges a mapping, or a list of mappings")
            parent.key, parent.merging = None, False
        else:
            parent.value[parent.key] = value
            parent.key = None

    def _check_depth(self, height: int) -> None:
        if len(self._open) + height > self._max_depth:
            raise too_deep(self._max_depth)


def _plain_scalar(text: str, parse_float: Callable[[str], Any]) -> Any:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[0] not in "0123456789-+.":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return parse_float(text)
    if not _NOT_FINITE.fullmatch(text):
        return text
    raise ValueError(f"{text[:60]} is not a finite number; write one, or put it in quotes")


def _check_tag(value: Any, tag: str | None) -> Any:
    if tag and type(value) not in _TAGS.get(tag, ()):
        raise ValueError(f"the tag {quote(tag)} is not supported here; remove it, or put the text in quotes")
    return value


def _copy(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copy(child) for key, child in value.items()}
    return [_copy(child) for child in value] if type(value) is list else value
