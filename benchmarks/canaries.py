"""How often the automatic rollback errs, and how many calls it needs, on simulated traffic."""

import statistics
from random import Random

from skill_registry_server.lifecycle.canaries.attribution import ObservedCall
from skill_registry_server.lifecycle.canaries.verdict import judge

RUNS, CALLS, SHARE, CHECK_EVERY = 200, 2000, 0.25, 100
AGENTS_PER_SIDE = 5


def calls_until_rollback(seed: int, canary_rate: float, stable_rate: float) -> int | None:
    """By the comparison of failure rates alone: no breaker opens here."""
    rng = Random(seed)
    calls = []
    for count in range(1, CALLS + 1):
        to_canary = rng.random() < SHARE
        fails = rng.random() < (canary_rate if to_canary else stable_rate)
        calls.append(
            ObservedCall(
                to_canary, "executor_failed" if fails else "ok", f"{to_canary}{count % AGENTS_PER_SIDE}"
            )
        )
        if count % CHECK_EVERY == 0 and judge(calls, breaker_open=False):
            return count
    return None


if __name__ == "__main__":
    for rates in (0.02, 0.02), (0.2, 0.2), (0.1, 0.02), (0.3, 0.02), (0.5, 0.02):
        rollbacks = [count for seed in range(RUNS) if (count := calls_until_rollback(seed, *rates))]
        median = f", after {statistics.median(rollbacks):.0f} calls at the median" if rollbacks else ""
        print(
            f"canary {rates[0]:.0%}, stable {rates[1]:.0%}: rolled back in {len(rollbacks)} of {RUNS} runs{median}"
        )
