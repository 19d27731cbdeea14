"""Reads a docstring in Google, NumPy or Sphinx style, with English or Chinese headings."""

import re
import textwrap
from dataclasses import dataclass, field

_HEADINGS = {
    heading: section
    for section, headings in {
        "parameters": "args, arguments, parameters, params, keyword args, keyword arguments, 参数",
        "when_to_use": "when to use, use when, 适用场景, 何时使用",
        "when_not_to_use": "when not to use, not for, do not use when, 不适用场景, 何时不用",
        "ignored": "returns, yields, raises, example, examples, note, notes, 返回, 异常, 示例",
    }.items()
    for heading in headings.split(", ")
}
_HEADING = re.compile(r"^(\w[\w ]*?)(?:[:：][ \t]*|[ \t]*\n-{3,}[ \t]*$)", re.MULTILINE)
_SPHINX_FIELD = re.compile(r"^:(\w+)(?: (?:[^:\n]* )?(\w+))?:(.*(?:\n[ \t].*)*)", re.MULTILINE)
_GOOGLE_PARAMETER = re.compile(r"(\w+) ?(?:[(（].*?[)）])?[:：](.*)", re.DOTALL)
_NUMPY_PARAMETER = re.compile(r"(\w+)(?: :.*)?\n((?s:.*))")


@dataclass
class Docstring:
    description: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    when_to_use: list[str] = field(default_factory=list)
    when_not_to_use: list[str] = field(default_factory=list)


def parse(text: str) -> Docstring:
    docstring = Docstring()
    for kind, name, description in _SPHINX_FIELD.findall(text):
        if kind in ("param", "arg"):
            docstring.parameters[name] = _one_line(description)
    text = _SPHINX_FIELD.sub("", text)
    headings = [match for match in _HEADING.finditer(text) if match[1].lower() in _HEADINGS]
    starts = [*(match.start() for match in headings), len(text)]
    docstring.description = text[: starts[0]].strip()
    for heading, end in zip(headings, starts[1:], strict=True):
        section = _HEADINGS[heading[1].lower()]
        # An item starts at the section's margin, and goes on through the lines indented below it.
        items = re.split(r"\n+(?=\S)", textwrap.dedent(text[heading.end() : end]).strip())
        if section == "parameters":
            pattern = _NUMPY_PARAMETER if "---" in heading[0] else _GOOGLE_PARAMETER
            matches = filter(None, (pattern.fullmatch(item.lstrip("-* ")) for item in items))
            docstring.parameters |= {match[1]: _one_line(match[2]) for match in matches}
        elif section != "ignored":
            getattr(docstring, section).extend(_one_line(item.lstrip("-* ")) for item in items if item)
    return docstring


def _one_line(text: str) -> str:
    return " ".join(text.split())
