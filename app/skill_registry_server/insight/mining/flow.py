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

MIN_AGREEMENT = 0.8
_MIN_SAMPLES = 3
_MAX_RESULT_PATHS = 200
_MAX_LIST_ITEMS = 3
# Other keys are likely to be data, which must not end up in a manifest.
_is_field_name = re.compile(r"[^\W\d][\w-]{0,63}").fullmatch


class ValueSource(NamedTuple):
    """An earlier call's argument, or a path in its result."""

    skill: str
    in_result: bool
    path: tuple[str | int, ...]


class Link(NamedTuple):
    source: ValueSource
    agreement: float


@dataclass
class TracedCall:
    """A successful call. Its payloads are JSON, or None once they have expired."""

    id: str
    skill: str
    decision_id: str | None = None
    arguments: str | None = None
    result: str | None = None

    @cached_property
    def values(self) -> dict[str, bytes]:
        arguments = jsontext.decode(self.arguments or "{}")
        return {name: jsontext.canonical(value) for name, value in arguments.items() if name != OMITTED}

    @cached_property
    def sources(self) -> dict[bytes, list[ValueSource]]:
        """Where each value occurs in the arguments and the result, by its canonical JSON."""
        by_value = defaultdict(list)
        for name, text in self.values.items():
            by_value[text].append(ValueSource(self.skill, False, (name,)))
        nodes: list[tuple[tuple[str | int, ...], Any]] = [((), jsontext.decode(self.result or "null"))]
        for path, value in nodes:
            by_value[jsontext.canonical(value)].append(ValueSource(self.skill, True, path))
            children: list[tuple[Any, Any]] = []
            if isinstance(value, dict):
                children = [(name, child) for name, child in value.items() if _is_field_name(name)]
            elif isinstance(value, list):
                children = list(enumerate(value[:_MAX_LIST_ITEMS]))
            nodes += [((*path, key), child) for key, child in children[: _MAX_RESULT_PATHS - len(nodes)]]
        return by_value


TraceCalls = list[TracedCall]


def find_links(traces: Iterable[TraceCalls], earlier: Collection[str], skill: str) -> dict[str, Link]:
    """Link each argument of `skill` to the value in `earlier` skills' calls that it nearly always repeats."""
    samples: dict[str, list[tuple[bytes, set[ValueSource]]]] = defaultdict(list)
    for calls in traces:
        # A skill may be called again for other reasons, so the call that is best explained stands for the trace.
        explained = [
            {name: (value, _sources_of(calls[:index], earlier, value)) for name, value in call.values.items()}
            for index, call in enumerate(calls)
            if call.skill == skill
        ]
        best = max(explained, key=lambda call: sum(bool(sources) for _, sources in call.values()), default={})
        for name, sample in best.items():
            if MASK.encode() not in sample[0]:
                samples[name].append(sample)
    return {name: link for name, each in samples.items() if (link := _link(each))}


def passed_values(
    producers: Iterable[TracedCall], consumers: Collection[TracedCall]
) -> Iterator[tuple[TracedCall, TracedCall, str]]:
    """Yield each consumer's argument whose value is in a producer's result, and not in its arguments."""
    for producer in producers:
        for consumer in consumers:
            for name, value in consumer.values.items():
                sources = producer.sources.get(value)
                if sources and all(source.in_result for source in sources) and MASK.encode() not in value:
                    yield producer, consumer, name


def _sources_of(calls: TraceCalls, skills: Collection[str], value: bytes) -> set[ValueSource]:
    return {source for call in calls if call.skill in skills for source in call.sources.get(value, ())}


def _link(samples: list[tuple[bytes, set[ValueSource]]]) -> Link | None:
    # The usual value, such as a quantity of 1, turns up elsewhere by chance. The rest must agree as well.
    [(usual, _)] = Counter(value for value, _ in samples).most_common(1)
    informative = [sources for value, sources in samples if value != usual]
    if len(informative) < _MIN_SAMPLES:
        return None
    overall = Counter(source for _, sources in samples for source in sources)
    agreement = {
        source: min(count / len(informative), overall[source] / len(samples))
        for source, count in Counter(source for sources in informative for source in sources).items()
    }
    threshold = max(MIN_AGREEMENT, max(agreement.values(), default=0) - 0.05)
    # A result often echoes its call's arguments, and then the request is where the value really came from.
    source = min(
        (source for source, share in agreement.items() if share >= threshold),
        key=lambda source: (source.in_result, -agreement[source], len(source.path), str(source)),
        default=None,
    )
    return source and Link(source, round(agreement[source], 3))
