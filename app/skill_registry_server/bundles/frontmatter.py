"""Splits a SKILL.md into its YAML header and its body, tolerating the mistakes that agents themselves tolerate."""

import re
from typing import Any, NamedTuple

from yaml import MappingNode, MarkedYAMLError, Node, SafeLoader, ScalarNode, YAMLError, compose

from skill_registry.text import decode
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError, Invalid, TooLarge

MAX_HEADER_CHARACTERS = 32_768
_MAX_NODES, _MAX_DEPTH = 5_000, 16

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)
# A key at the top, and all that follows it up to the next key or comment.
_KEY = r"(?:\w[\w .-]*|\"[^\"\n]*\"|'[^'\n]*')(?=:\s)"
_ENTRY = re.compile(rf"^({_KEY}):(.*(?:\n+(?!{_KEY}|#).+)*)", re.MULTILINE)
# An indented key, the rest of its line, and the lines that are indented further.
_INNER_ENTRY = re.compile(r"^( +)([\w-]+):[ \t]+(\S.*(?:\n+\1[ \t]+\S.*)*)", re.MULTILINE)


class Typed(str):
    """The text of a value that YAML reads as a number, a date or a boolean. `1.10` keeps its zero."""


class Frontmatter(NamedTuple):
    header: dict[str, Any]
    body: str
    unquoted: list[str]  # keys whose values are not valid YAML, and were read as they were typed
    source: str = ""  # the header's text, with each line at its number in the file


def split(content: bytes, *, needs_header: bool) -> Frontmatter:
    try:
        text = re.sub(r"\r\n?", "\n", decode(content))
    except UnicodeDecodeError as error:
        raise md_error(f"byte {error.start} is not UTF-8. Save the file as UTF-8.") from None
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening and not needs_header:
        return Frontmatter({}, text, [])
    if not opening or not closing:
        raise md_error("start with `name` and `description` between two lines of `---`.")
    if closing.start() > MAX_HEADER_CHARACTERS:
        raise TooLarge(f"The header of SKILL.md is longer than {MAX_HEADER_CHARACTERS:,} characters.")
    # Blank lines replace the opening, so that errors name the line in the file.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    header, unquoted = _read_leniently(source)
    if not isinstance(header, dict):
        raise md_error("the header needs `name: …` and `description: …`, each on its own line.")
    return Frontmatter(header, text[closing.end() :], unquoted, source)


def md_error(detail: str) -> Invalid:
    detail = f"SKILL.md: {detail}"
    return Invalid(detail, code="invalid_manifest", errors=[FieldError("", detail)])


def _read_leniently(source: str) -> tuple[Any, list[str]]:
    unquoted = []

    def quoted(key: str, value: str) -> str:
        unquoted.append(key.strip())
        text = " ".join(value.split())
        if text[:1] in "'\"" and text.endswith(text[:1]):
            text = text[1:-1]
        return f"{key}: {jsontext.dumps(text)}" + "\n" * value.count("\n")

    def fix_inner(entry: re.Match[str]) -> str:
        return entry[0] if _try_compose(entry[0]) else quoted(entry[1] + entry[2], entry[3])

    def fix(entry: re.Match[str]) -> str:
        node = _try_compose(entry[0])
        if entry[1] == "description":
            # Prose can also happen to be a valid mapping or list, as `[TODO: write this]` is.
            is_text = isinstance(node, MappingNode) and isinstance(node.value[0][1], ScalarNode)
            return entry[0] if is_text else quoted(entry[1], entry[2])
        if node:
            return entry[0]
        fixed = _INNER_ENTRY.sub(fix_inner, re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), entry[0]))
        return fixed if _try_compose(fixed) else quoted(entry[1], entry[2])

    root = _try_compose(source)
    header = _NodeReader().read(root) if root else None
    if isinstance(header, dict) and not isinstance(header.get("description"), dict | list):
        return header, []
    try:
        root = _compose(_ENTRY.sub(fix, source))
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise md_error(f"{line}{error.problem}.") from None
    except YAMLError as error:
        raise md_error(str(error).splitlines()[0]) from None
    return (_NodeReader().read(root) if root else None), unquoted


def _try_compose(source: str) -> Node | None:
    try:
        return _compose(source)
    except YAMLError:
        return None


def _compose(source: str) -> Node | None:
    try:
        node: Node | None = compose(source, SafeLoader)
    except RecursionError:
        raise TooLarge("The header of SKILL.md nests too deep.") from None
    except (ValueError, OverflowError, AssertionError) as error:  # an escape past Unicode, or a bad directive
        raise YAMLError(f"the header is not YAML: {error}") from None
    return node


class _NodeReader:
    """Turns nodes into values. It counts them, a long text as several, since aliases can repeat any."""

    def __init__(self) -> None:
        self._nodes = 0

    def read(self, node: Node, depth: int = 0) -> Any:
        self._nodes += 1 + (len(node.value) // 64 if isinstance(node, ScalarNode) else 0)
        if self._nodes > _MAX_NODES or depth > _MAX_DEPTH:
            raise TooLarge("The header of SKILL.md nests too deep, or its aliases expand too far.")
        if isinstance(node, ScalarNode):
            kind = str(node.tag).rpartition(":")[2]
            return None if kind == "null" else _text(node) if kind == "str" else Typed(_text(node))
        if not isinstance(node, MappingNode):
            return [self.read(item, depth + 1) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name = self.read(key, depth + 1)
            name = str(name) if isinstance(name, str) else jsontext.dumps(plain(name))
            child = self.read(value, depth + 1)
            if mapping.setdefault(name, child) != child:
                raise md_error(f"line {key.start_mark.line + 1}: `{name}` is given twice.")
        return mapping


def _text(node: ScalarNode) -> str:
    try:
        # Joins an emoji that was escaped as two halves, as JSON writers do.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise md_error(f"line {node.start_mark.line + 1}: an escape names half of a character.") from None


def plain(value: Any) -> Any:
    """The same value with no `Typed` in it."""
    if isinstance(value, dict):
        return {key: plain(child) for key, child in value.items()}
    if isinstance(value, list):
        return [plain(child) for child in value]
    return str(value) if isinstance(value, Typed) else value
