"""What changed in a version's files, line by line."""

import difflib
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from skill_registry_server.bundles.files import as_text
from skill_registry_server.core.model import Model

# Matching lines takes quadratic time at worst. Past this, the changed span is shown whole.
_MAX_PAIRS_OF_LINES = 1_000_000
_MAX_BYTES = 2 << 20
_CONTEXT = 3


class FileChange(Model):
    path: str
    change: Literal["added", "removed", "changed"]
    diff: str | None = Field(default=None, description="A unified diff.")
    omitted: Literal["binary", "too_large"] | None = Field(default=None, description="Why there is no diff.")


def diff_contents(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[FileChange]:
    changes = []
    budget = _MAX_BYTES
    for path in sorted(old.keys() | new.keys()):
        if old.get(path) == new.get(path):
            continue
        entry = FileChange(
            path=path, change="added" if path not in old else "changed" if path in new else "removed"
        )
        before, after = as_text(old.get(path, b"")), as_text(new.get(path, b""))
        if before is None or after is None:
            changes.append(entry.model_copy(update={"omitted": "binary"}))
        elif len(before) + len(after) > budget:
            changes.append(entry.model_copy(update={"omitted": "too_large"}))
        else:
            budget -= len(before) + len(after)
            changes.append(entry.model_copy(update={"diff": _unified(path, _lines(before), _lines(after))}))
    return changes


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([f"{last}\n\\ No newline at end of file\n"] if last else [])


def _unified(path: str, old: list[str], new: list[str]) -> str:
    head = _common_prefix_length(old, new)
    tail = _common_prefix_length(old[head:][::-1], new[head:][::-1])
    start, kept = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[start : len(old) - kept], new[start : len(new) - kept]
    if len(old) * len(new) > _MAX_PAIRS_OF_LINES:
        hunks = [[("replace", 0, len(old), 0, len(new))]]
    else:
        hunks = [list(hunk) for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)]
    lines = [f"--- a/{path}\n", f"+++ b/{path}\n"]
    for hunk in hunks:
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(start, old_from, old_to)} +{_span(start, new_from, new_to)} @@\n")
        for kind, old_from, old_to, new_from, new_to in hunk:
            lines += [(" " if kind == "equal" else "-") + line for line in old[old_from:old_to]]
            lines += ["+" + line for line in new[new_from:new_to] if kind != "equal"]
    return "".join(lines)


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _span(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (1 if end > start else 0)},{end - start}"
