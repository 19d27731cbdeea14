"""Runs an executor under one deadline, trying again only where that cannot repeat a write."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from time import perf_counter

from skill_registry_server.calls.record import EXECUTOR_FAILURES
from skill_registry_server.invoke.call import CallContext, ExecutorResult
from skill_registry_server.invoke.failures import AttemptFailure, Failure, outcome_unknown
from skill_registry_server.manifest.executors.composite import CompositeExecutor
from skill_registry_server.outbound.client import ConnectionPool, Progress
from skill_registry_server.telemetry import metrics

MAX_RETRIES = 2
_FIRST_PAUSE_SECONDS = 0.05
MAX_PAUSE_SECONDS = 2
"""A longer `Retry-After` is passed on to the caller, so that waiting holds no slot."""


class RetryBudget:
    """Beyond a small reserve, retries are at most a fifth of a skill's calls, so that they cannot swamp it."""

    RESERVE = 10.0

    def __init__(self) -> None:
        self._left = self.RESERVE

    def earn(self) -> None:
        if self._left < self.RESERVE:
            self._left += 0.2

    def spend(self) -> bool:
        if self._left < 1:
            return False
        self._left -= 1
        return True


async def attempt(
    run: CallContext, execute: Callable[[CallContext], Awaitable[ExecutorResult]], budget: RetryBudget
) -> ExecutorResult:
    if isinstance(run.release.manifest.executor, CompositeExecutor):
        # Its steps keep the deadline, and it must outlive them to say which took effect.
        return await execute(run)
    budget.earn()
    run.pool = ConnectionPool.WRITES if run.is_write else ConnectionPool.READS
    try:
        async with asyncio.timeout_at(run.deadline):
            retries = 0
            while True:
                started = perf_counter()
                try:
                    result = await execute(run)
                except AttemptFailure as failure:
                    _note(run, failure.cause, started)
                    await _pause_or_give_up(run, failure, retries, budget)
                    retries += 1
                else:
                    if retries:
                        _note(run, "ok", started)
                    return result
    except TimeoutError:
        _note(run, "timed out", started)
        if run.is_write and run.progress.connected:
            raise outcome_unknown("no reply came in time") from None
        raise Failure("executor_timeout", "The executor did not answer in time.") from None
    except Failure as failure:
        if not run.is_write or failure.code not in EXECUTOR_FAILURES:
            raise
        if isinstance(failure, AttemptFailure) and failure.in_doubt:
            raise outcome_unknown(failure.cause) from None
        was_sent = failure.sent if isinstance(failure, AttemptFailure) else run.progress.connected
        if failure.retryable and was_sent:
            failure.retryable = False
            failure.detail += " The call was sent, so check its effect before you repeat it."
        raise


async def _pause_or_give_up(
    run: CallContext, failure: AttemptFailure, retries: int, budget: RetryBudget
) -> None:
    if retries == MAX_RETRIES or not failure.transient or (run.is_write and failure.sent):
        raise failure
    if failure.dropped and run.pool is ConnectionPool.READS:
        # Most likely a kept-alive connection that the executor closed, and the pool may hold more of them.
        run.pool = ConnectionPool.FRESH
    else:
        pause = _FIRST_PAUSE_SECONDS * 2**retries * random.uniform(0.5, 1.5)
        pause = max(pause, failure.retry_after or 0)
        time_left = run.deadline - asyncio.get_running_loop().time()
        if pause > MAX_PAUSE_SECONDS or pause >= time_left or not budget.spend():
            raise failure
        await asyncio.sleep(pause)
    run.progress = Progress()
    metrics.retries.inc()


def _note(run: CallContext, outcome: str, started: float) -> None:
    milliseconds = round((perf_counter() - started) * 1000, 2)
    run.details.setdefault("attempts", []).append({"outcome": outcome, "duration_ms": milliseconds})
