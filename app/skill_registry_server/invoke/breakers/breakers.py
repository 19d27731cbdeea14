"""Circuit breakers: one for each caller of a version, and one for the version, which only an outage opens.

Each worker counts failures itself. A breaker's state, and its one half-open probe, are shared by all workers.
While the database is unavailable, a breaker acts for its worker alone.
"""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import NamedTuple

from skill_registry_server.calls.log import CallLog
from skill_registry_server.calls.record import EXECUTOR_FAILURES
from skill_registry_server.catalog.entries import Breaker, Circuit, Release
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.background import Tasks, log_failures
from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db.database import Database
from skill_registry_server.invoke.breakers import rules, store
from skill_registry_server.invoke.call import ExecutorResult
from skill_registry_server.invoke.errors import CallError

_PROBE_GRACE_SECONDS = 5
_CLAIM_AGAIN_SECONDS = 0.25


class Admission(NamedTuple):
    """A call that the breakers let through."""

    release: Release
    caller: str
    circuit_changes: int
    timeout: float
    probes: dict[Breaker, Circuit]
    """The half-open breakers that this call tests."""


@dataclass(slots=True)
class _VersionFailures:
    """A version's recent failures on this worker, since its own breaker last changed."""

    circuit_changes: int
    streak: rules.FailureStreak | None = None
    by_caller: dict[str, rules.FailureWindow] = field(default_factory=dict)
    checking_log: bool = False


class Breakers:
    def __init__(self, db: Database, skills: Skills, calls: CallLog, tasks: Tasks) -> None:
        self._db = db
        self._skills = skills
        self._calls = calls
        self._tasks = tasks
        self._failures: dict[Release, _VersionFailures] = {}
        self._next_claim: dict[Breaker, float] = {}
        """When this worker may next ask for each half-open probe."""
        self._db_lock = asyncio.Lock()

    def raise_if_open(self, release: Release, caller: str) -> dict[Breaker, Circuit]:
        """Raises `circuit_open`, or returns the call's breakers that are half-open."""
        if not (release.circuit or caller in self._skills.caller_circuits):
            return {}
        now, breakers = self._db.clock.time(), (Breaker(release, caller), Breaker(release))
        circuits = {each: circuit for each in breakers if (circuit := self._skills.circuit(each))}
        waits = {
            each: circuit.cooldown if circuit.held else circuit.until - now
            for each, circuit in circuits.items()
            if circuit.is_open(now)
        }
        if waits:
            raise _circuit_open(list(waits)[-1], max(waits.values()))
        return circuits

    async def admit(self, release: Release, caller: str, timeout: float) -> Admission:
        """Lets a call through, as the probe of any breaker that is half-open. `record` must follow."""
        admission = Admission(release, caller, release.circuit_changes, timeout, {})
        try:
            for breaker, circuit in self.raise_if_open(release, caller).items():
                await self._claim_probe(breaker, timeout + _PROBE_GRACE_SECONDS)
                admission.probes[breaker] = circuit
        except BaseException:
            self.record(admission, None)
            raise
        return admission

    async def _claim_probe(self, breaker: Breaker, seconds: float) -> None:
        now = self._db.clock.time()
        if now < self._next_claim.get(breaker, 0):
            raise _circuit_open(breaker, 1)
        self._next_claim[breaker], claimed = now + seconds, False
        try:
            async with self._db_lock:
                claimed = await store.claim_probe(self._db, breaker, seconds)
        except Unavailable:
            claimed = True
        finally:
            if not claimed:
                self._next_claim[breaker] = now + _CLAIM_AGAIN_SECONDS
        if not claimed:
            raise _circuit_open(breaker, 1)

    def record(self, admission: Admission, outcome: ExecutorResult | CallError | None) -> None:
        """Counts a call's outcome and releases its probes. Pass None if it showed nothing of the executor."""
        release = admission.release
        # A result that comes in after the version's breaker has moved on is ignored.
        if outcome is not None and admission.circuit_changes == release.circuit_changes:
            if not isinstance(outcome, CallError):
                if admission.probes or release in self._failures:
                    self._count_success(admission)
            elif outcome.code in EXECUTOR_FAILURES:
                self._count_failure(admission, outcome)
            elif Breaker(release) in admission.probes:
                # A rejection shows that the executor is back. Its caller could otherwise take every probe.
                self._set_circuit(Breaker(release), None)
        for breaker, circuit in admission.probes.items():
            self._next_claim.pop(breaker, None)
            if self._skills.circuit(breaker) == circuit:
                self._in_background(store.release_probe(self._db, breaker))

    def _failures_of(self, release: Release) -> _VersionFailures:
        failures = self._failures.get(release)
        if failures is None or failures.circuit_changes != release.circuit_changes:
            failures = self._failures[release] = _VersionFailures(release.circuit_changes)
        return failures

    def _count_success(self, admission: Admission) -> None:
        for breaker in admission.probes:
            self._set_circuit(breaker, None)
        failures = self._failures_of(admission.release)
        failures.streak = None
        self._count_for_caller(admission, failures, None)
        if not failures.by_caller:
            del self._failures[admission.release]

    def _count_failure(self, admission: Admission, error: CallError) -> None:
        release, caller, probes = admission.release, admission.caller, admission.probes
        failures, everyone, own = self._failures_of(release), Breaker(release), Breaker(release, caller)
        streak = failures.streak = failures.streak or rules.FailureStreak(release.manifest.breaker)
        # A caller that is known to fail says nothing new about the executor.
        if error.unreachable or own not in probes:
            streak.add(caller, error.unreachable)
        if not error.unreachable:
            if probes:
                self._open(own, error, after=probes.get(own) or probes[everyone])
            else:
                self._count_for_caller(admission, failures, error)
        if everyone in probes:
            if error.unreachable or len(streak.callers) > 1:
                self._open(everyone, error, after=probes[everyone])
        elif streak.is_outage:
            self._open(everyone, error)
        elif not failures.checking_log and (streak.is_long or self._skills.has_caller_circuit(release)):
            failures.checking_log = True
            self._in_background(self._open_if_all_fail(admission, failures, error))

    def _count_for_caller(
        self, admission: Admission, failures: _VersionFailures, error: CallError | None
    ) -> None:
        release, caller = admission.release, admission.caller
        window = failures.by_caller.pop(caller, None) or rules.FailureWindow(release.manifest.breaker)
        if self._skills.circuit(Breaker(release, caller)):
            return
        if window.count(error is not None, self._db.clock.time()):
            self._open(Breaker(release, caller), error)
        elif window.failures:
            failures.by_caller[caller] = window

    async def _open_if_all_fail(
        self, admission: Admission, failures: _VersionFailures, error: CallError
    ) -> None:
        """Opens the version's breaker if the call log, which covers all workers, shows every caller failing."""
        release = admission.release
        failures.checking_log = False
        await self._calls.flush()
        calls = await store.recent_calls(self._db, release, rules.WINDOW_SECONDS + admission.timeout)
        still_failing = failures.streak and failures.circuit_changes == release.circuit_changes
        if still_failing and rules.fails_every_caller(calls):
            self._open(Breaker(release), error)

    def _open(self, breaker: Breaker, error: CallError | None, after: Circuit | None = None) -> None:
        """Opens a breaker. `after` is the circuit whose probe failed, and its cool-down is doubled."""
        cooldown = 2 * after.cooldown if after else breaker.release.manifest.breaker.cooldown_seconds
        retry_after = error.retry_after if error else None
        self._set_circuit(breaker, rules.opened(cooldown, self._db.clock.time(), retry_after))

    def _set_circuit(self, breaker: Breaker, circuit: Circuit | None) -> None:
        was_closed = self._skills.circuit(breaker) is None
        self._skills.set_circuit(breaker, circuit)
        self._in_background(store.share_circuit(self._db, breaker, circuit, was_closed))

    def _in_background(self, work: Awaitable[None]) -> None:
        """Runs database work in the background, in the order in which it was queued."""

        async def run() -> None:
            with log_failures("breaker"):
                async with self._db_lock:
                    await work

        self._tasks.spawn(run())


def _circuit_open(breaker: Breaker, seconds: float) -> CallError:
    failing = "Your recent calls to this skill have" if breaker.caller else "The skill has"
    message = f"{failing} been failing, so nothing was sent. Use another skill, or try again later."
    return CallError("circuit_open", message, retry_after=seconds)
