"""Finds recurring sequences of skills. Two belong together if they keep one order, and are related."""

import math
from collections import Counter, defaultdict
from itertools import combinations
from typing import NamedTuple

from skill_registry_server.insight.mining.flow import Link, TraceCalls, find_links, passed_values
from skill_registry_server.manifest.executors.composite import MAX_STEPS

MIN_IN_ORDER = 0.75
SIGNIFICANCE = 0.02
"""The accepted probability that shuffled traffic shows any pair in order."""
MIN_TOGETHER = 0.6
MIN_LIFT = 1.5
_VARIANT = 4
"""A sequence this many times rarer than one that it overlaps is a variant of it, unless data flow differs."""
_SAMPLE_SIZE = 200
_ABOVE_CHANCE = 4
_Pair = tuple[str, str]


class Workflow(NamedTuple):
    skills: tuple[str, ...]
    traces: list[TraceCalls]
    links: dict[str, dict[str, Link]]
    """By skill and argument. An argument that has none came from the request."""

    @property
    def has_links(self) -> bool:
        return any(self.links.values())

    @property
    def passing_results(self) -> set[str]:
        """The skills that give a result to another step, or take one."""
        return {
            each
            for skill, links in self.links.items()
            for link in links.values()
            if link.source.in_result
            for each in (skill, link.source.skill)
        }


def find_workflows(traces: list[TraceCalls], min_traces: int) -> list[Workflow]:
    """Find the workflows, most frequent first. Pass the newest traces first: they still have payloads."""
    orders = [list(dict.fromkeys(call.skill for call in calls)) for calls in traces]
    before: dict[_Pair, list[TraceCalls]] = defaultdict(list)
    for calls, order in zip(traces, orders, strict=True):
        for pair in combinations(order, 2):
            before[pair].append(calls)
    frequency = Counter(skill for order in orders for skill in order)
    frequent = {pair: matches for pair, matches in before.items() if len(matches) >= min_traces}
    related = {
        pair
        for pair, matches in frequent.items()
        if _keeps_order(len(matches), len(before.get(pair[::-1], ())), len(frequent))
        and _is_related(pair, matches, frequency, len(traces))
    }
    passed = {
        pair: names
        for pair, matches in frequent.items()
        if pair not in related
        and (names := _passed_arguments(pair, matches, before.get(pair[::-1], []), len(frequent)))
    }

    runs: dict[frozenset[str], list[tuple[tuple[str, ...], TraceCalls]]] = defaultdict(list)
    for calls, order in zip(traces, orders, strict=True):
        pairs = [
            pair
            for pair in combinations(order, 2)
            if pair in related or (pair in passed and _passes_data(calls, pair, passed[pair]))
        ]
        for group in _connected_groups(pairs):
            runs[group].append((tuple(skill for skill in order if skill in group), calls))
    common = {group: matches for group, matches in runs.items() if len(matches) >= min_traces}
    candidates = {group: _workflow(matches) for group, matches in common.items() if len(group) <= MAX_STEPS}
    workflows = [workflow for workflow in candidates.values() if not _is_variant(workflow, candidates)]
    return sorted(workflows, key=lambda workflow: (-len(workflow.traces), workflow.skills))


def _keeps_order(forward: int, backward: int, pairs_tested: int) -> bool:
    share = forward / (forward + backward)
    # Chernoff's bound on the chance that a fair coin falls so unevenly.
    divergence = forward * math.log(2 * share) + (backward * math.log(2 - 2 * share) if backward else 0)
    return share >= MIN_IN_ORDER and math.exp(-divergence) * pairs_tested <= SIGNIFICANCE


def _is_related(pair: _Pair, traces: list[TraceCalls], frequency: Counter[str], total: int) -> bool:
    """Whether two skills seldom occur apart, pass a result on, or share an argument."""
    low, high = sorted(len(traces) / frequency[skill] for skill in pair)
    if low >= MIN_TOGETHER:
        return True
    # Something like a user's id is shared by unrelated calls too, so those must also be correlated.
    threshold = MIN_LIFT * frequency[pair[0]] * frequency[pair[1]] / total
    correlated = high >= MIN_TOGETHER or len(traces) >= threshold
    links = find_links(traces[:_SAMPLE_SIZE], pair[:1], pair[1])
    return any(link.source.in_result or correlated for link in links.values())


def _passed_arguments(
    pair: _Pair, forward: list[TraceCalls], backward: list[TraceCalls], pairs_tested: int
) -> set[str]:
    """Find the arguments that take the first skill's results. For busy skills, order alone proves nothing."""
    share = min(1, _SAMPLE_SIZE / len(forward))
    traces = [calls for side in (forward, backward) for calls in side[: math.ceil(share * len(side))]]
    directions: Counter[tuple[str, bool]] = Counter()
    by_chance: Counter[str] = Counter()
    for calls, unrelated in zip(traces, traces[len(traces) // 2 :] + traces, strict=False):
        producers, position = _calls_of(pair[0], calls), {id(call): n for n, call in enumerate(calls)}
        passed = passed_values(producers, _calls_of(pair[1], calls))
        directions.update({(name, position[id(src)] < position[id(dst)]) for src, dst, name in passed})
        by_chance.update({name for *_, name in passed_values(producers, _calls_of(pair[1], unrelated))})
    return {
        name
        for (name, in_order), count in directions.items()
        if in_order
        and count > _ABOVE_CHANCE * by_chance[name]
        and _keeps_order(count, directions[name, False], pairs_tested)
    }


def _passes_data(calls: TraceCalls, pair: _Pair, names: set[str]) -> bool:
    """Whether this trace passes data between the pair. Assumed once its payloads have expired."""
    matches = passed_values(_calls_of(pair[0], calls), _calls_of(pair[1], calls))
    return not any(call.arguments for call in calls) or any(name in names for *_, name in matches)


def _calls_of(skill: str, calls: TraceCalls) -> TraceCalls:
    return [call for call in calls if call.skill == skill]


def _connected_groups(pairs: list[_Pair]) -> list[frozenset[str]]:
    group_of: dict[str, frozenset[str]] = {}
    for pair in pairs:
        joined = frozenset(pair).union(*(group_of.get(skill, ()) for skill in pair))
        group_of.update(dict.fromkeys(joined, joined))
    return list(dict.fromkeys(group_of.values()))


def _is_variant(workflow: Workflow, candidates: dict[frozenset[str], Workflow]) -> bool:
    """Whether it is another workflow with a call lost or added, two in one trace, or a coincidence."""
    group, count = frozenset(workflow.skills), len(workflow.traces)
    parts = [other for other, each in candidates.items() if other < group and len(each.traces) > count]
    if group == frozenset().union(*parts):
        return True
    for other, each in candidates.items():
        is_far_commoner = len(each.traces) > _VARIANT * count
        if group < other and (is_far_commoner or (each.has_links and not workflow.has_links)):
            return True
        if is_far_commoner and len(group & other) > 1 and not group - other <= workflow.passing_results:
            return True
    return False


def _workflow(runs: list[tuple[tuple[str, ...], TraceCalls]]) -> Workflow:
    [(skills, _)] = Counter(order for order, _ in runs).most_common(1)
    traces = [calls for _, calls in runs]
    sample = traces[:_SAMPLE_SIZE]
    links = {skill: find_links(sample, skills[:n], skill) for n, skill in enumerate(skills)}
    return Workflow(skills, traces, links)
