"""Reserves, in one transaction, what a batch of calls needs before they are sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from skill_registry_server.calls.log import CallLog
from skill_registry_server.calls.record import CallRecord
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db.database import Database
from skill_registry_server.db.statements import LockTimeout, Query
from skill_registry_server.invoke.approvals.requests import release_approval, use_approval
from skill_registry_server.invoke.call import BoundCall
from skill_registry_server.invoke.ledger.holds import Hold
from skill_registry_server.invoke.ledger.idempotency import Idempotency, in_progress
from skill_registry_server.invoke.ledger.rate_limits import RateLimits, Window, WindowKey

Outcome = Hold | Exception | None


class NotApproved(Exception):
    pass


@dataclass(slots=True, eq=False)
class Reservation:
    bound: BoundCall
    call_digest: str
    """What its approval must be for, if it needs one."""
    record: CallRecord | None
    """Of its `in_progress` row, if it gets one."""
    windows: list[Window] = field(default_factory=list)
    approval_id: str | None = None


@dataclass
class Reservations:
    """The first round trip acquires all that the calls ask for. The second releases what the rejected ones got,
    stores the rows of the others, and commits. So a rejected call uses up nothing, even for a moment.
    """

    db: Database
    idempotency: Idempotency
    limits: RateLimits
    calls: CallLog

    async def run(self, batch: list[Reservation]) -> Sequence[Outcome]:
        now = self.db.clock.time()
        windows: dict[WindowKey, Window] = {}
        for each in batch:
            each.windows = self.limits.request(each.bound, windows, now)
        # A read under one limit has nothing to release: a count past the limit does no harm.
        only_counts = not any(each.record or each.bound.key_digest or each.windows[1:] for each in batch)
        approving = [each for each in batch if each.call_digest]
        outcomes: dict[Reservation, Outcome] = {}
        try:
            async with self.db.pipeline(lock_timeout=True) as execute:
                # Release 0.1.0 locks these tables in the same order.
                acquired, counts, *approvals = await execute(
                    self.idempotency.acquire([each.bound for each in batch]),
                    self.limits.count(windows, now),
                    *(use_approval(self.db, each.call_digest) for each in approving),
                    commit=only_counts,
                )
                self.limits.read_counts(windows, counts)
                for each, rows in zip(approving, approvals, strict=True):
                    each.approval_id = rows[0][0] if rows else None
                with_key = {id for (id,) in acquired}
                outcomes = {each: _admit(each, with_key, now) for each in batch}
                if not only_counts:
                    await execute(*self._conclude(outcomes), self.limits.uncount_rejected(windows, now))
        except Unavailable as error:
            if not outcomes or isinstance(error, LockTimeout):
                raise
            # The commit is in doubt, so each hold is settled as a call that was never sent.
            return [
                replace(outcome, commit_error=error) if isinstance(outcome, Hold) else error
                for outcome in outcomes.values()
            ]
        self.limits.remember(windows)
        return list(outcomes.values())

    def _conclude(self, outcomes: dict[Reservation, Outcome]) -> list[Query | None]:
        """Releases the keys and approvals of rejected calls, and stores the rows of the others."""
        rejected = [each for each, outcome in outcomes.items() if isinstance(outcome, Exception)]
        holding = [each for each, outcome in outcomes.items() if isinstance(outcome, Hold)]
        return [
            self.idempotency.release([each.bound for each in rejected]),
            *(release_approval(each.approval_id) for each in rejected if each.approval_id),
            self.calls.insert([each.record for each in holding if each.record]),
        ]


def _admit(reservation: Reservation, with_key: set[str], now: float) -> Outcome:
    """Decides on one call, and counts it in its windows if it is admitted."""
    bound, approval_id = reservation.bound, reservation.approval_id
    if bound.key_digest and bound.id not in with_key:
        return in_progress()
    for window in reservation.windows:
        if window.is_used_up:
            return window.error(now)
    if bound.access.needs_approval and not approval_id:
        return NotApproved()
    for window in reservation.windows:
        window.admitted += 1
    if approval_id and (record := reservation.record):
        bound.notes.details["approval_id"] = approval_id
        # The row must name it too, since it is all that remains if this worker dies.
        record.details = jsontext.dumps(
            jsontext.decode(record.details or "{}") | {"approval_id": approval_id}
        )
    has_row = reservation.record is not None
    return Hold(has_row, bound.key_digest, approval_id) if has_row or bound.key_digest else None
