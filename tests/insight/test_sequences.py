import random
from collections import defaultdict

import pytest

from app import jsontext
from app.insight.mining.flow import Seen
from app.insight.mining.sequences import find_workflows
from tests.support.traffic import PLANTED, month

SEEDS = range(5)


def mined(traces):
    seen = [
        [Seen("", skill, None, *map(jsontext.dumps, payloads)) for skill, *payloads in calls]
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
