"""Reads golden cases from JSON, JSON Lines, or CSV with a header."""

import csv
import io
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from json import JSONDecodeError
from pathlib import Path
from typing import Any, NamedTuple

from skill_registry.errors import RegistryError
from skill_registry.exact_json import loads, sendable
from skill_registry.text import decode

Case = dict[str, Any]
_SKILL_FIELDS = {"expected", "skill", "forbidden"}
_FIELDS = {"query", "arguments", *_SKILL_FIELDS}


class CaseFile(NamedTuple):
    cases: dict[str, Case]
    """By their place in the file, such as `line 2`."""
    ignored: list[str]
    """The columns or fields that are no part of a case, such as notes."""


def read_cases(path: Path) -> CaseFile:
    try:
        text = decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise RegistryError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    suffix = path.suffix.lower()
    is_json = "json" in suffix or (suffix not in (".csv", ".tsv") and text.lstrip()[:1] in "[{")
    try:
        rows = dict(_from_json(text) if is_json else _from_csv(text))
        names = dict.fromkeys(name for row in rows.values() for name in row)
        ignored = [name for name in names if name not in _FIELDS]
        _reject_typos(ignored)
    except (ValueError, csv.Error) as error:
        raise RegistryError(f"{path}: {error}") from None
    cases = {where: {name: row[name] for name in row if name in _FIELDS} for where, row in rows.items()}
    return CaseFile(cases, ignored)


def _reject_typos(names: Collection[str]) -> None:
    for name in names:
        if close := get_close_matches(name[:80].lower(), _FIELDS, n=1, cutoff=0.8):
            raise ValueError(f"{name!r} is no field of a case. Write {close[0]!r}, or a name unlike it.")


def _from_json(text: str) -> Iterator[tuple[str, Case]]:
    """Read a case from each line, or else one document: an array, `{"cases": […]}` or a case."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    first = next(iter(lines.values()), "").strip()
    if not lines or (len(lines) > 1 and first.startswith("{") and first.endswith("}")):
        for number, line in lines.items():
            yield f"line {number}", _object(_json(line, f"line {number}"), f"line {number}")
        return
    document = _json(text)
    cases = document.get("cases", [document]) if isinstance(document, dict) else document
    for number, case in enumerate(cases if isinstance(cases, list) else [cases], 1):
        yield f"case {number}", _object(case, f"case {number}")


def _from_csv(text: str) -> Iterator[tuple[str, Case]]:
    above, delimiter, header = _find_header(text)
    if twice := [name for name in _FIELDS if header.count(name) > 1]:
        raise ValueError(f"line {above} must name each column once, and has {twice[0]} twice.")
    body = io.StringIO("".join(text.split("\n", above)[above:]))
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in reader:
        where, cells = f"line {above + reader.line_num}", [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise ValueError(f"{where} has a cell in no column. Put quotes around text with {delimiter!r}.")
        case: Case = {name or "(unnamed)": cell for name, cell in zip(header, cells, strict=False) if cell}
        if not case.keys() & _FIELDS or [cell.lower() for cell in cells] == header:
            continue
        if "arguments" in case:
            place = f"{where}, arguments,"
            case["arguments"] = _object(_json(case["arguments"], place), place)
        yield where, case


def _find_header(text: str) -> tuple[int, str, list[str]]:
    """The number, the delimiter and the names of the first line that names the columns. A title may be above."""
    for number, line in enumerate(text.split("\n"), 1):
        # Spreadsheets use semicolons wherever the decimal mark is a comma.
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if "query" in names and _SKILL_FIELDS.intersection(names):
                return number, delimiter, names
    raise ValueError("a line must name each column once: query, expected or forbidden, and any arguments.")


def _json(text: str, where: str = "") -> Any:
    try:
        return sendable(loads(text))
    except (ValueError, RecursionError) as error:
        where = where or (f"line {error.lineno}" if isinstance(error, JSONDecodeError) else "it")
        raise ValueError(f"{where} is not JSON: {getattr(error, 'msg', error)}.") from None


def _object(value: Any, where: str) -> Case:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be one JSON object.")
    return value
