"""Finds the sequences that recur. Two skills belong together if they keep one order, and something ties them."""

import math
from collections import Counter, defaultdict
from itertools import combinations
from typing import NamedTuple

from skill_registry_server.insight.mining.flow import Link, ObservedStep, find_links, handed_over
from skill_registry_server.manifest.executors.composite import MAX_STEPS

IN_ORDER = 0.75
CHANCE = 0.02
"""That shuffled traffic shows any pair in order at all."""
TOGETHER = 0.6
LIFT = 1.5
_VARIANT = 4
"""A sequence this many times rarer than one that it overlaps is taken for that one, unless data says otherwise."""
_TRACES_TRIED = 200
_ABOVE_CHANCE = 4


class Workflow(NamedTuple):
    skills: tuple[str, ...]
    traces: list[list[ObservedStep]]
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


def find_workflows(traces: list[list[ObservedStep]], min_traces: int) -> list[Workflow]:
    """The most frequent first. Give the newest traces first, as those still have their payloads."""
    orders = [list(dict.fromkeys(call.skill for call in calls)) for calls in traces]
    before: dict[tuple[str, str], list[list[ObservedStep]]] = defaultdict(list)
    for calls, order in zip(traces, orders, strict=True):
        for pair in combinations(order, 2):
            before[pair].append(calls)
    frequency = Counter(skill for order in orders for skill in order)
    frequent = {pair: found for pair, found in before.items() if len(found) >= min_traces}
    bound = {
        pair
        for pair, found in frequent.items()
        if _keeps_order(len(found), len(before.get(pair[::-1], ())), len(frequent))
        and _is_tied(pair, found, frequency, len(traces))
    }
    handovers = {
        pair: names
        for pair, found in frequent.items()
        if pair not in bound and (names := _handovers(pair, found, before.get(pair[::-1], []), len(frequent)))
    }

    runs: dict[frozenset[str], list[tuple[tuple[str, ...], list[ObservedStep]]]] = defaultdict(list)
    for calls, order in zip(traces, orders, strict=True):
        pairs = [
            pair
            for pair in combinations(order, 2)
            if pair in bound or (pair in handovers and _hands_over(calls, pair, handovers[pair]))
        ]
        for group in _groups(pairs):
            runs[group].append((tuple(skill for skill in order if skill in group), calls))
    common = {group: found for group, found in runs.items() if len(found) >= min_traces}
    candidates = {group: _workflow(found) for group, found in common.items() if len(group) <= MAX_STEPS}
    workflows = [workflow for workflow in candidates.values() if not _is_variant(workflow, candidates)]
    return sorted(workflows, key=lambda workflow: (-len(workflow.traces), workflow.skills))


def _keeps_order(forward: int, backward: int, pairs_tested: int) -> bool:
    share = forward / (forward + backward)
    # Chernoff's bound on the chance that a fair coin falls so unevenly.
    surprise = forward * math.log(2 * share) + (backward * math.log(2 - 2 * share) if backward else 0)
    return share >= IN_ORDER and math.exp(-surprise) * pairs_tested <= CHANCE


def _is_tied(
    pair: tuple[str, str], traces: list[list[ObservedStep]], frequency: Counter[str], total: int
) -> bool:
    """Each seldom comes without the other, or a result is passed on, or they share an argument."""
    low, high = sorted(len(traces) / frequency[skill] for skill in pair)
    if low >= TOGETHER:
        return True
    # Something like a user's id is shared by unrelated calls too, so those must also attract each other.
    attract = high >= TOGETHER or len(traces) >= LIFT * frequency[pair[0]] * frequency[pair[1]] / total
    links = find_links(traces[:_TRACES_TRIED], pair[:1], pair[1])
    return any(link.source.in_result or attract for link in links.values())


def _handovers(
    pair: tuple[str, str],
    forward: list[list[ObservedStep]],
    backward: list[list[ObservedStep]],
    pairs_tested: int,
) -> set[str]:
    """The arguments by which data passes. Busy skills meet by chance too often for their order alone to tell."""
    share = min(1, _TRACES_TRIED / len(forward))
    traces = [calls for found in (forward, backward) for calls in found[: math.ceil(share * len(found))]]
    ways: Counter[tuple[str, bool]] = Counter()
    by_chance: Counter[str] = Counter()
    for calls, unrelated in zip(traces, traces[len(traces) // 2 :] + traces, strict=False):
        givers, place = _calls_of(pair[0], calls), {id(call): n for n, call in enumerate(calls)}
        found = handed_over(givers, _calls_of(pair[1], calls))
        ways.update({(name, place[id(giver)] < place[id(taker)]) for giver, taker, name in found})
        by_chance.update({name for *_, name in handed_over(givers, _calls_of(pair[1], unrelated))})
    return {
        name
        for (name, in_order), count in ways.items()
        if in_order
        and count > _ABOVE_CHANCE * by_chance[name]
        and _keeps_order(count, ways[name, False], pairs_tested)
    }


def _hands_over(calls: list[ObservedStep], pair: tuple[str, str], names: set[str]) -> bool:
    """Once a trace's payloads have expired, its order is all there is to go by."""
    found = handed_over(_calls_of(pair[0], calls), _calls_of(pair[1], calls))
    return not any(call.arguments for call in calls) or any(name in names for *_, name in found)


def _calls_of(skill: str, calls: list[ObservedStep]) -> list[ObservedStep]:
    return [call for call in calls if call.skill == skill]


def _groups(pairs: list[tuple[str, str]]) -> list[frozenset[str]]:
    group_of: dict[str, frozenset[str]] = {}
    for pair in pairs:
        joined = frozenset(pair).union(*(group_of.get(skill, ()) for skill in pair))
        group_of.update(dict.fromkeys(joined, joined))
    return list(dict.fromkeys(group_of.values()))


def _is_variant(workflow: Workflow, candidates: dict[frozenset[str], Workflow]) -> bool:
    """Another workflow with a step lost or a stray call added, two in one trace, or steps that met by chance."""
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


def _workflow(runs: list[tuple[tuple[str, ...], list[ObservedStep]]]) -> Workflow:
    [(skills, _)] = Counter(order for order, _ in runs).most_common(1)
    traces = [calls for _, calls in runs]
    tried = traces[:_TRACES_TRIED]
    return Workflow(
        skills, traces, {skill: find_links(tried, skills[:n], skill) for n, skill in enumerate(skills)}
    )
