"""Finds the sequences that recur. Two skills belong together if they keep one order, and something ties them."""

import math
from collections import Counter, defaultdict
from itertools import combinations
from typing import NamedTuple

from app.insight.mining.flow import Link, Seen, find_links
from app.manifest.executors.composite import MAX_STEPS

IN_ORDER = 0.75
CHANCE = 0.02
"""That shuffled traffic shows any pair in order at all."""
TOGETHER = 0.6
LIFT = 1.5
_VARIANT = 4
"""A sequence this many times rarer than one that it overlaps is taken for that one, with a slip."""
_TRACES_TRIED = 200


class Workflow(NamedTuple):
    skills: tuple[str, ...]
    traces: list[list[Seen]]
    links: dict[str, dict[str, Link]]
    """By skill and argument. An argument that has none came from the request."""


def find_workflows(traces: list[list[Seen]], min_traces: int) -> list[Workflow]:
    """The most frequent first. Give the newest traces first, as those still have their payloads."""
    orders = [list(dict.fromkeys(call.skill for call in calls)) for calls in traces]
    before: dict[tuple[str, str], list[list[Seen]]] = defaultdict(list)
    for calls, order in zip(traces, orders, strict=True):
        for pair in combinations(order, 2):
            before[pair].append(calls)
    frequency = Counter(skill for order in orders for skill in order)
    frequent = {pair: found for pair, found in before.items() if len(found) >= min_traces}
    bound = {
        frozenset(pair)
        for pair, found in frequent.items()
        if _keeps_order(len(found), len(before.get(pair[::-1], ())), len(frequent))
        and _is_tied(pair, found, frequency, len(traces))
    }

    runs: dict[frozenset[str], list[tuple[tuple[str, ...], list[Seen]]]] = defaultdict(list)
    for calls, order in zip(traces, orders, strict=True):
        for group in _groups(order, bound):
            runs[group].append((tuple(skill for skill in order if skill in group), calls))
    common = {group: found for group, found in runs.items() if len(found) >= min_traces}
    workflows = [
        _workflow(found)
        for group, found in common.items()
        if len(group) <= MAX_STEPS
        and not any(len(group & other) > 1 and len(common[other]) > _VARIANT * len(found) for other in common)
    ]
    return sorted(workflows, key=lambda workflow: (-len(workflow.traces), workflow.skills))


def _keeps_order(forward: int, backward: int, pairs_tested: int) -> bool:
    share = forward / (forward + backward)
    # Chernoff's bound on the chance that a fair coin falls so unevenly.
    surprise = forward * math.log(2 * share) + (backward * math.log(2 - 2 * share) if backward else 0)
    return share >= IN_ORDER and math.exp(-surprise) * pairs_tested <= CHANCE


def _is_tied(pair: tuple[str, str], traces: list[list[Seen]], frequency: Counter[str], total: int) -> bool:
    """Each seldom comes without the other, or a result is passed on, or they share an argument."""
    low, high = sorted(len(traces) / frequency[skill] for skill in pair)
    if low >= TOGETHER:
        return True
    # Something like a user's id is shared by unrelated calls too, so those must also attract each other.
    attract = high >= TOGETHER or len(traces) >= LIFT * frequency[pair[0]] * frequency[pair[1]] / total
    links = find_links(traces[:_TRACES_TRIED], pair[:1], pair[1])
    return any(link.source.in_result or attract for link in links.values())


def _groups(skills: list[str], bound: set[frozenset[str]]) -> list[frozenset[str]]:
    group_of = {skill: frozenset([skill]) for skill in skills}
    for first, second in combinations(skills, 2):
        if frozenset((first, second)) in bound:
            joined = group_of[first] | group_of[second]
            group_of.update(dict.fromkeys(joined, joined))
    return [group for group in dict.fromkeys(group_of.values()) if len(group) > 1]


def _workflow(runs: list[tuple[tuple[str, ...], list[Seen]]]) -> Workflow:
    [(skills, _)] = Counter(order for order, _ in runs).most_common(1)
    traces = [calls for _, calls in runs]
    tried = traces[:_TRACES_TRIED]
    return Workflow(
        skills, traces, {skill: find_links(tried, skills[:n], skill) for n, skill in enumerate(skills)}
    )
