"""The way of every call: resolve, validate, admit, record, send, check, sign."""

import asyncio
import math
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import perf_counter

import structlog

from skill_registry_server.access.keys import Keys
from skill_registry_server.calls.log import CallLog
from skill_registry_server.calls.record import EXECUTOR_FAILURES, abridged
from skill_registry_server.calls.usage import REAL_TRAFFIC
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.follower import Follower
from skill_registry_server.catalog.permission import Access, Denial, deprecation_for, stopped
from skill_registry_server.core.background import Tasks, logged
from skill_registry_server.core.errors import ErrorCode, RegistryError
from skill_registry_server.core.ids import new_id
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.invoke.breakers.breakers import Breakers
from skill_registry_server.invoke.call import Call, CallContext, ExecutorResult
from skill_registry_server.invoke.checks import check_arguments, check_context, check_result
from skill_registry_server.invoke.concurrency import ConcurrencyLimiter
from skill_registry_server.invoke.failures import Failure, outcome_unknown
from skill_registry_server.invoke.idempotency import key_digest
from skill_registry_server.invoke.ledger import Ledger, needs_database
from skill_registry_server.invoke.response import DONE, InvokeResponse
from skill_registry_server.invoke.retries import RetryBudget, attempt
from skill_registry_server.invoke.stored_results import set_aside
from skill_registry_server.manifest.executors.base import BaseExecutor
from skill_registry_server.telemetry.tracing import executor_span

Execute = Callable[[CallContext], Awaitable[ExecutorResult]]
_NO_EXECUTOR = BaseExecutor()
_TIMER_SLACK = 0.005
_EXECUTOR_OUTCOMES = EXECUTOR_FAILURES | {"executor_rejected", "rate_limited"}

log = structlog.get_logger()


@dataclass(slots=True)
class Bulkhead:
    slots: ConcurrencyLimiter
    budget: RetryBudget


class Invoker:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        keys: Keys,
        catalog: Catalog,
        follower: Follower,
        calls: CallLog,
        tasks: Tasks,
    ) -> None:
        self.executors: dict[str | None, Execute] = {}
        """By `executor.type`; None is for a skill that is instructions."""
        self.tracing = False
        self._settings = settings
        self._db = db
        self._keys = keys
        self._catalog = catalog
        self._follower = follower
        self._calls = calls
        self._tasks = tasks
        self._breakers = Breakers(db, catalog.skills, calls, tasks)
        self._ledger = Ledger(db, keys, calls, settings.call_approval_seconds)
        self._lanes: dict[tuple[str, int], Bulkhead] = {}

    async def invoke(self, call: Call, access: Access | None = None) -> InvokeResponse:
        """Answers every refusal and failure too. With `access`, the version is given and no grant is asked for."""
        at = self._db.clock.time()
        run = CallContext(call, new_id(at), at, perf_counter())
        try:
            if call.idempotency_key:
                run.idempotency_digest = key_digest(call, call.idempotency_key)
                if stored := await self._ledger.idempotency.stored_answer(run):
                    return stored
            run.aim(access or self._resolve(call))
            if not needs_database(run):
                return await self._complete(run, with_database=False)
            if run.is_write or run.access.needs_approval:
                # A worker that missed a revocation must not run the write.
                await self._follower.catch_up()
                if access is None:
                    call.caller = self._catalog.directory.current(call.caller)
                    run.aim(self._resolve(call))
        except RegistryError as error:
            return self._fail(run, error)
        # A caller that hangs up does not cancel a write.
        return await asyncio.shield(self._tasks.finish(self._complete(run, with_database=True)))

    def refuse(self, error: RegistryError) -> InvokeResponse:
        """The answer to a request that never became a call."""
        answer = InvokeResponse.bare(error.code, error.detail, new_id(self._db.clock.time()))
        answer.retryable, answer.errors = error.retryable, error.errors
        return answer.signed(self._keys)

    def _resolve(self, call: Call) -> Access:
        access = self._catalog.access(call.caller, call.skill, call.version, call.context)
        if not isinstance(access, Denial):
            return access
        refresh = "Refresh your list of skills, and choose from it."
        if gone := access.withdrawn:
            deprecation = deprecation_for(self._catalog.skills, call.caller, gone)
            instead = deprecation and deprecation.replaced_by
            advice = f"Use {instead} instead." if instead else refresh
            raise Failure("version_withdrawn", f"{gone.skill.id} {gone.version} has been withdrawn. {advice}")
        raise Failure("skill_not_found", f"You have no such skill, or no such version of it. {refresh}")

    async def _complete(self, run: CallContext, with_database: bool) -> InvokeResponse:
        try:
            if reason := stopped(self._catalog.skills, run.release):
                raise Failure("skill_disabled", f"The skill cannot be used at present ({reason}).")
            check_arguments(run, self._settings.max_depth, self._catalog)
            check_context(run)
            result = await self._admit_and_send(run, with_database)
            data = result.data
            if run.call.summary_only:
                result = await set_aside(self._db, self._keys, run, result)
            answer = self._answer(run, ErrorCode.OK, result.message or DONE, result.data, result.summary)
            self._ledger.close(run, answer.signed(self._keys), data)
        except Exception as error:
            failure = error if isinstance(error, RegistryError) else _unexpected(run, error)
            answer = self._fail(run, failure)
        if run.has_row or run.key_taken:
            # If this fails, the record and the key's answer follow when the database is back.
            with logged("call log"):
                await self._calls.flush()
        return answer

    async def _admit_and_send(self, run: CallContext, with_database: bool) -> ExecutorResult:
        release = run.release
        executor = release.manifest.executor or _NO_EXECUTOR
        # Trials, probes and replays say nothing of real traffic, and must get through an open breaker.
        guarded = run.call.source in REAL_TRAFFIC
        if self._calls.is_full:
            raise Failure("overloaded", "The registry cannot record calls at present.", retry_after=5)
        caller = run.call.caller.name
        if guarded:
            self._breakers.refuse_if_open(release, caller)
        lane = self._lane(release.skill.key, executor.max_concurrency)
        await lane.slots.take()
        admission = None
        # Stays None unless the call shows something of the executor's health.
        outcome: ExecutorResult | Failure | None = None
        try:
            if guarded:
                admission = await self._breakers.admit(release, caller, executor.timeout_seconds)
            if with_database:
                await self._ledger.open(run)
            # Only now, or a wait for a slot or the database could leave a write no time for its reply.
            run.deadline = min(
                asyncio.get_running_loop().time() + executor.timeout_seconds, run.call.deadline or math.inf
            )
            try:
                outcome = result = check_result(run, await self._send(run, lane))
            except Failure as failure:
                if failure.code in _EXECUTOR_OUTCOMES and not _was_cut_short(run.call):
                    outcome = failure
                raise
            return result
        finally:
            lane.slots.give_back()
            if admission:
                self._breakers.record(admission, outcome)

    async def _send(self, run: CallContext, lane: Bulkhead) -> ExecutorResult:
        executor = run.release.manifest.executor
        execute = self.executors[executor.type if executor else None]
        if not self.tracing:
            return await attempt(run, execute, lane.budget)
        with executor_span(run.release.skill.id, run.release.version, run.id) as run.call.traceparent:
            return await attempt(run, execute, lane.budget)

    def _lane(self, key: str, size: int) -> Bulkhead:
        lane = self._lanes.get((key, size))
        if lane is None:
            lane = self._lanes[key, size] = Bulkhead(ConcurrencyLimiter(size), RetryBudget())
        return lane

    def _answer(
        self, run: CallContext, code: ErrorCode, message: str, data: object, summary: str | None = None
    ) -> InvokeResponse:
        answer = InvokeResponse(
            code, message, data, summary, False, [], run.id, run.call.skill[:200], None, run.mended
        )
        if release := run.target:
            answer.skill, answer.version = release.skill.id, release.version
            answer.deprecation = run.access.deprecation.notice if run.access.deprecation else None
        return answer

    def _fail(self, run: CallContext, error: RegistryError) -> InvokeResponse:
        failure = error if isinstance(error, Failure) else _as_failure(error, sent=run.progress.connected)
        answer = self._answer(run, failure.code, failure.detail, failure.data)
        answer.retryable = failure.retryable
        answer.errors = failure.errors
        answer.approval_id = failure.approval_id
        if failure.retry_after is not None:
            answer.retry_after = max(1, math.ceil(failure.retry_after))
        if run.target and failure.code != "approval_required":
            answer.fallback = run.release.manifest.fallback
        if run.call.plan and not failure.sent:
            run.call.plan.effects.setdefault(run.id, "no")
        # A read can be repeated, and its record would show the caller the result that was withheld.
        recorded = abridged(failure.reply) if run.is_write and failure.reply is not None else failure.data
        self._ledger.close(run, answer.signed(self._keys), recorded, give_back=failure.had_no_effect)
        return answer


def _was_cut_short(call: Call) -> bool:
    """An impatient composite must not open the breaker of a skill that keeps to its own timeout."""
    return call.deadline is not None and asyncio.get_running_loop().time() + _TIMER_SLACK >= call.deadline


def _unexpected(run: CallContext, error: Exception) -> Failure:
    """A fault of the registry's own still closes the call's record and key. Its words may quote a secret."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    log.error("a call failed unexpectedly", invocation_id=run.id, error=type(error).__name__, stack=stack)
    if run.has_row and run.is_write:
        return outcome_unknown("the registry could not handle the request or its reply")
    return Failure("internal_error", "The registry could not handle the call or its reply.")


def _as_failure(error: RegistryError, *, sent: bool = False) -> Failure:
    return Failure(error.code, error.detail, errors=error.errors, sent=sent)
