import random
from collections import defaultdict

import pytest

from skill_registry_server.core import jsontext
from skill_registry_server.insight.mining.flow import TracedCall
from skill_registry_server.insight.mining.sequences import find_workflows
from tests.support.traffic import PLANTED, month

SEEDS = range(5)


def mined(traces):
    seen = [
        [TracedCall("", skill, None, *map(jsontext.dumps, payloads)) for skill, *payloads in calls]
        for calls in traces
    ]
    return {workflow.skills for workflow in find_workflows(seen, 10)}


def within_traces(rng, traces):
    return [rng.sample(calls, len(calls)) for calls in traces]


def across_traces(rng, traces):
    pool = [call for calls in traces for call in calls]
    rng.shuffle(pool)
    return [[pool.pop() for _ in calls] for calls in traces]


def keeping_positions(rng, traces):
    pools = defaultdict(list)
    for calls in rng.sample(traces, len(traces)):
        for position, call in enumerate(calls):
            pools[position].insert(rng.randint(0, len(pools[position])), call)
    return [[pools[position].pop() for position in range(len(calls))] for calls in traces]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_planted_workflows_are_found_and_nothing_else(seed):
    assert mined(month(seed)) == set(PLANTED)


@pytest.mark.parametrize("shuffle", [within_traces, across_traces, keeping_positions])
@pytest.mark.parametrize("seed", SEEDS)
def test_shuffled_traffic_has_none(seed, shuffle):
    assert mined(shuffle(random.Random(seed), month(seed))) == set()


def test_a_call_that_opens_every_trace_is_no_step():
    assert mined([[("sign_in", {}, {}), *calls] for calls in month(0)]) == set(PLANTED)


def chains(weights, noise):
    """A letter is a skill, which takes the result of the one before. Early letters are common among the noise."""
    rng = random.Random(0)

    def chain(skills):
        values = rng.sample(range(10**6), len(skills) + 1)
        return [(skill, {"x": values[n]}, {"y": values[n + 1]}) for n, skill in enumerate(skills)]

    for _ in range(1000):
        calls = [] if rng.random() < noise else chain(*rng.choices(list(weights), list(weights.values())))
        for stray in rng.choices("abcdefgh", range(8, 0, -1), k=rng.randint(0, 2 if calls else 6)):
            calls.insert(rng.randint(0, len(calls)), *chain(stray))
        yield calls


@pytest.mark.parametrize(
    ("weights", "noise"),
    [
        ({"abc": 8, "abd": 1, "efg": 2}, 0.4),
        ({"ab": 6, "abc": 1, "de": 2}, 0.4),
        ({"abc": 1, "bad": 1, "ef": 1}, 0.4),
        ({"abc": 1, "de": 1, "fgh": 1}, 0.8),
    ],
    ids=["a shared start", "one extends another", "opposite orders", "mostly noise"],
)
def test_data_flow_tells_workflows_apart(weights, noise):
    traces = list(chains(weights, noise))
    assert mined(traces) == set(map(tuple, weights))
    assert mined(within_traces(random.Random(0), traces)) == set()
