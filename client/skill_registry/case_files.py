"""Reads golden cases from JSON Lines, or from CSV with a header."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skill_registry.errors import RegistryError
from skill_registry.exact_json import loads, sendable

Case = dict[str, Any]


def read_cases(path: Path) -> dict[int, Case]:
    """The cases, by the line that each ends on."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise RegistryError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    try:
        return dict(_from_csv(text) if path.suffix.lower() in (".csv", ".tsv") else _from_json_lines(text))
    except (ValueError, csv.Error) as error:
        raise RegistryError(f"{path}: {error}") from None


def _from_json_lines(text: str) -> Iterator[tuple[int, Case]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield number, _object(line, f"line {number}")


def _from_csv(text: str) -> Iterator[tuple[int, Case]]:
    # Spreadsheets use semicolons wherever the decimal mark is a comma.
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = (cells for row in reader if any(cells := [cell.strip() for cell in row]))
    header = [name.lower() for name in next(rows, [])]
    named = list(filter(None, header))
    if "query" not in named or len(set(named)) < len(named):
        raise ValueError("its first line must name each column once: query, expected, forbidden, arguments.")
    for cells in rows:
        where = f"line {reader.line_num}"
        case: Case = {name: cell for name, cell in zip(header, cells, strict=False) if cell}
        if "" in case or any(cells[len(header) :]):
            raise ValueError(f"{where} has a cell in no column. Put quotes around text with {delimiter!r}.")
        if "arguments" in case:
            case["arguments"] = _object(case["arguments"], f"{where}, arguments,")
        yield reader.line_num, case


def _object(text: str, where: str) -> Case:
    try:
        value = sendable(loads(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where} is not JSON: {getattr(error, 'msg', error)}.") from None
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be one JSON object.")
    return value
