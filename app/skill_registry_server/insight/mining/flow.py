"""Works out where a call's arguments came from, by finding their values earlier in the same trace."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from skill_registry_server.calls.record import OMITTED
from skill_registry_server.core import jsontext
from skill_registry_server.masking.masker import MASK

AGREEMENT = 0.8
_FEWEST_CASES = 3
_PLACES_IN_A_RESULT = 200
_ITEMS_OF_A_LIST = 3
# Other keys are likely to be data, which must not end up in a manifest.
_is_field_name = re.compile(r"[^\W\d][\w-]{0,63}").fullmatch


class ValueSource(NamedTuple):
    """An earlier call's argument, or a place in its result."""

    skill: str
    in_result: bool
    path: tuple[str | int, ...]


class Link(NamedTuple):
    source: ValueSource
    agreement: float


@dataclass
class ObservedStep:
    """A successful call. Its payloads are JSON, or None once they have expired."""

    id: str
    skill: str
    decision_id: str | None = None
    arguments: str | None = None
    result: str | None = None

    @cached_property
    def given(self) -> dict[str, bytes]:
        arguments = jsontext.decode(self.arguments or "{}")
        return {name: jsontext.canonical(value) for name, value in arguments.items() if name != OMITTED}

    @cached_property
    def sources(self) -> dict[bytes, list[ValueSource]]:
        """By value."""
        found = defaultdict(list)
        for name, text in self.given.items():
            found[text].append(ValueSource(self.skill, False, (name,)))
        places: list[tuple[tuple[str | int, ...], Any]] = [((), jsontext.decode(self.result or "null"))]
        for path, value in places:
            found[jsontext.canonical(value)].append(ValueSource(self.skill, True, path))
            inner: list[tuple[Any, Any]] = []
            if isinstance(value, dict):
                inner = [(name, child) for name, child in value.items() if _is_field_name(name)]
            elif isinstance(value, list):
                inner = list(enumerate(value[:_ITEMS_OF_A_LIST]))
            places += [((*path, key), child) for key, child in inner[: _PLACES_IN_A_RESULT - len(places)]]
        return found


def find_links(traces: Iterable[list[ObservedStep]], earlier: Collection[str], skill: str) -> dict[str, Link]:
    """For each argument of `skill` that nearly always repeats one place in the calls of the `earlier` skills."""
    cases: dict[str, list[tuple[bytes, set[ValueSource]]]] = defaultdict(list)
    for calls in traces:
        # A skill may be called again for other reasons, so the call that is best explained stands for the trace.
        explained = [
            {name: (value, _places(calls[:index], earlier, value)) for name, value in call.given.items()}
            for index, call in enumerate(calls)
            if call.skill == skill
        ]
        best = max(explained, key=lambda call: sum(bool(places) for _, places in call.values()), default={})
        for name, case in best.items():
            if MASK.encode() not in case[0]:
                cases[name].append(case)
    return {name: link for name, its_cases in cases.items() if (link := _link(its_cases))}


def handed_over(
    givers: Iterable[ObservedStep], takers: Collection[ObservedStep]
) -> Iterator[tuple[ObservedStep, ObservedStep, str]]:
    """Each argument of a taker whose value is new in a giver's result."""
    for giver in givers:
        for taker in takers:
            for name, value in taker.given.items():
                places = giver.sources.get(value)
                if places and all(place.in_result for place in places) and MASK.encode() not in value:
                    yield giver, taker, name


def _places(calls: list[ObservedStep], skills: Collection[str], value: bytes) -> set[ValueSource]:
    return {source for call in calls if call.skill in skills for source in call.sources.get(value, ())}


def _link(cases: list[tuple[bytes, set[ValueSource]]]) -> Link | None:
    # The usual value, such as a quantity of 1, turns up in other places by chance. The rest must agree as well.
    [(usual, _)] = Counter(value for value, _ in cases).most_common(1)
    telling = [places for value, places in cases if value != usual]
    if len(telling) < _FEWEST_CASES:
        return None
    overall = Counter(source for _, places in cases for source in places)
    agreement = {
        source: min(count / len(telling), overall[source] / len(cases))
        for source, count in Counter(source for places in telling for source in places).items()
    }
    enough = max(AGREEMENT, max(agreement.values(), default=0) - 0.05)
    # A result often echoes its call's arguments, and then the request is where the value really came from.
    source = min(
        (source for source, share in agreement.items() if share >= enough),
        key=lambda source: (source.in_result, -agreement[source], len(source.path), str(source)),
        default=None,
    )
    return source and Link(source, round(agreement[source], 3))
