"""The changes between two schemas, in words. An input may only widen, and an output only narrow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from skill_registry_server.contracts.budget import Budget, Unprovable
from skill_registry_server.contracts.changes import (
    MAJOR,
    MINOR,
    PATCH,
    ContractChange,
    VersionBump,
    change,
    text_change,
)
from skill_registry_server.contracts.gaps import Gap, Reason, child_path, join_words, show
from skill_registry_server.contracts.graph import as_arguments, read_graph
from skill_registry_server.contracts.inclusion import Prover
from skill_registry_server.contracts.outline import SchemaLocation, side_by_side
from skill_registry_server.core import jsontext
from skill_registry_server.validation.schema_graph import Schema

REWRITTEN = "was rewritten, and allows the same values."


@dataclass(frozen=True)
class Direction:
    """Whether a schema is an input or an output, and the message for each kind of gap in it."""

    is_input: bool
    breaking: dict[Reason, str]
    compatible: dict[Reason, str]
    undeclared: Literal["allowed", "refused", "ignored"] = "allowed"
    """What the registry does with a top-level name that the schema neither declares nor forbids."""


INPUT = Direction(
    is_input=True,
    breaking={
        "values": "no longer accepts {}.",
        "absence": "is now required.",
        "forbidden": "was removed, and a call that sends it is refused.",
        "unchecked": "is new in an object that took any value under that name, so a call that was valid "
        "may be refused. Fields can be added freely to an object that has `additionalProperties: false`.",
        "unproven": "counts as breaking: the registry cannot prove that all it accepted meets {}.",
    },
    compatible={
        "values": "now also accepts {}.",
        "absence": "is now optional.",
        "forbidden": "is new.",
        "unchecked": "was removed.",
        "unproven": "may accept more, as it is no longer held to {}.",
    },
)
ARGUMENTS = replace(INPUT, undeclared="refused")
CONTEXT = replace(INPUT, undeclared="ignored")
OUTPUT = Direction(
    is_input=False,
    breaking={
        "values": "may now hold {}.",
        "absence": "is no longer promised.",
        "forbidden": "is new, but `additionalProperties: false` promised that there is no such field.",
        "unchecked": "was removed.",
        "unproven": "counts as breaking: the registry cannot prove that it still meets {}.",
    },
    compatible={
        "values": "no longer holds {}.",
        "absence": "is now always present.",
        "unchecked": "is new.",
        "unproven": "may hold less, as it is now held to {}.",
    },
)


def schema_changes(old: Schema, new: Schema, path: str, direction: Direction) -> list[ContractChange]:
    if jsontext.encode(old) == jsontext.encode(new):
        return []
    changes: list[ContractChange] = []
    if jsontext.canonical(old) != jsontext.canonical(new):
        try:
            changes = _compare(old, new, path, direction)
        except (Unprovable, RecursionError) as error:
            why = error if isinstance(error, Unprovable) else "its unions nest too deep"
            predicate = f"changed, and counts as breaking: the registry cannot prove otherwise, as {why}."
            changes = [change(MAJOR, path, predicate, proven=False)]
    return changes or [change(PATCH, path, REWRITTEN)]


def _compare(old_schema: Schema, new_schema: Schema, path: str, direction: Direction) -> list[ContractChange]:
    budget = Budget()
    old, new = read_graph(old_schema, budget), read_graph(new_schema, budget)
    narrow, wide = (old, new) if direction.is_input else (new, old)
    if direction.undeclared != "allowed":
        narrow, wide = as_arguments(old, old_schema), as_arguments(new, new_schema)
    ignores = direction.undeclared == "ignored"
    breaking = Prover(budget).gaps(narrow, new if ignores else wide, path)
    compatible = Prover(budget).gaps(wide, old if ignores else narrow, path)
    fields: dict[str, ContractChange] = {}
    annotations: list[ContractChange] = []
    for location, before, after in side_by_side(old, new, path, budget):
        for each in _field_changes(location, before, after, direction):
            if each.step is MAJOR or each.path not in fields:
                fields[each.path] = each
        annotations += _annotation_changes(location, before, after, direction)

    # A field that came or went is one change, and a rule that could not be compared is not listed twice.
    absences_last = sorted(breaking, key=lambda gap: gap.reason == "absence")
    broken = {gap.path: gap for gap in absences_last if gap.path in fields}
    if not direction.is_input:
        # The outline merges a union's branches, so it misses a field that only one of them lost.
        lost = (gap.path for gap in compatible if gap.reason == "forbidden")
        fields |= {location: change(MAJOR, location, "was removed.") for location in lost}
        broken = {location: gap for location, gap in broken.items() if fields[location].step is not MAJOR}
    named = {gap.path for gap in breaking if gap.reason != "values"}
    breaking = [*broken.values(), *(gap for gap in breaking if gap.path not in fields)]
    compatible = [
        gap
        for gap in compatible
        if gap.path not in fields and not (gap.reason != "values" and gap.path in named)
    ]
    return [
        *(_from_gap(MAJOR, gap, direction.breaking) for gap in breaking),
        *(each for location, each in fields.items() if location not in broken),
        *(_from_gap(MINOR, gap, direction.compatible) for gap in compatible),
        *annotations,
    ]


def _field_changes(
    path: str, old: SchemaLocation, new: SchemaLocation, direction: Direction
) -> Iterator[ContractChange]:
    for name in new.fields:
        if name not in old.fields:
            yield change(MINOR, child_path(path, name), "is new.")
    for name, nodes in old.fields.items():
        if name not in new.fields:
            # A call that still sends a removed input may stay valid, but then its default is lost.
            breaks = not direction.is_input or "default" in SchemaLocation(tuple(nodes)).annotations
            yield change(MAJOR if breaks else MINOR, child_path(path, name), "was removed.")


def _annotation_changes(
    path: str, old: SchemaLocation, new: SchemaLocation, direction: Direction
) -> Iterator[ContractChange]:
    for keyword in old.annotations | new.annotations:
        before, after = old.annotations.get(keyword, {}), new.annotations.get(keyword, {})
        if list(before) == list(after):
            continue
        if keyword == "default" and direction.is_input:
            # A further default among the old ones belongs to a new branch of a union.
            kept = bool(before) and [value for value in after if value in before] == list(before)
            # No call that was valid left a required field out, so its first default changes none.
            unused = not before and old.is_required
            message = f"changed its default from {_show(before)} to {_show(after)}."
            yield change(MINOR if kept or unused else MAJOR, path, message)
        elif before.keys() == after.keys():
            continue
        elif keyword == "description":
            was, now = ("\n".join(map(str, each.values())) or None for each in (before, after))
            yield text_change(path, was, now, f"The description of `{path}`")
        else:
            gains_examples = keyword == "examples" and _count(after) > _count(before)
            bump = MINOR if gains_examples or keyword == "deprecated" else PATCH
            yield change(bump, path, f"changed its `{keyword}` from {_show(before)} to {_show(after)}.")


def _count(lists: dict[bytes, Any]) -> int:
    return sum(len(each) if isinstance(each, list) else 1 for each in lists.values())


def _show(values: dict[bytes, Any]) -> str:
    return join_words([show(value) for value in values.values()] or ["none"])


def _from_gap(bump: VersionBump, gap: Gap, sentences: dict[Reason, str]) -> ContractChange:
    proven = bump is not MAJOR or gap.reason != "unproven"
    return change(bump, gap.path, sentences[gap.reason].format(gap.detail), proven=proven)
