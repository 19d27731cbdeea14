"""What a call commits before it is sent, and how its record is closed."""

from time import perf_counter
from typing import Any

import sqlalchemy as sa

from skill_registry_server.access.keys import Keys
from skill_registry_server.calls.log import CallLog
from skill_registry_server.calls.record import COLUMNS, CallRecord, Payloads
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import IN_PROGRESS, CallRow
from skill_registry_server.invoke.approvals.requests import ask_for_approval, use_approval
from skill_registry_server.invoke.call import CallContext
from skill_registry_server.invoke.checks import declared_context
from skill_registry_server.invoke.idempotency import Idempotency, in_progress
from skill_registry_server.invoke.rate_limits import count_toward_limits
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.telemetry import metrics

_INSERT_CALL = sa.insert(CallRow)


class _NotApproved(Exception):
    pass


def needs_database(run: CallContext) -> bool:
    access = run.access
    return (
        run.is_write
        or run.idempotency_digest is not None
        or access.needs_approval
        or any(grant.rate_limit for grant in access.grants)
    )


class Ledger:
    def __init__(self, db: Database, keys: Keys, calls: CallLog, approval_seconds: float) -> None:
        self.idempotency = Idempotency(db, keys)
        self._db = db
        self._keys = keys
        self._calls = calls
        self._approval_seconds = approval_seconds

    async def open(self, run: CallContext) -> None:
        """One transaction, so a call that is refused here uses up neither key, limit nor approval."""
        try:
            async with self._db.transaction() as session:
                if run.idempotency_digest and not await self.idempotency.take(session, run):
                    raise in_progress()
                await count_toward_limits(self._db, session, run)
                if run.access.needs_approval and not await use_approval(self._db, session, run):
                    raise _NotApproved
                # The row also shows later whether this transaction, and so this call, used the approval.
                needs_row = run.is_write or run.access.needs_approval
                if needs_row:
                    record = _record(run, IN_PROGRESS, None)
                    self._attach(record, run, None, run.details)
                    connection = await session.connection()
                    await connection.execute(_INSERT_CALL, dict(zip(COLUMNS, record.row(), strict=True)))
                # Set before the commit, whose reply can be lost: closing the record then gives all back.
                run.has_row = needs_row
                run.key_taken = run.idempotency_digest is not None
        except _NotApproved:
            raise await ask_for_approval(self._db, self._keys, run, self._approval_seconds) from None

    def close(
        self, run: CallContext, answer: InvokeResponse, data: object, *, give_back: bool = False
    ) -> None:
        """Queues the record. With `give_back`, the call's key and approval can be used again."""
        seconds = perf_counter() - run.started
        release = run.target
        metrics.count_call(release.skill.id if release else "", answer.code, seconds)
        if self._calls.is_full and not (run.has_row or run.key_taken or answer.code == "ok"):
            return
        record = _record(run, answer.code, round(seconds * 1000, 3))
        details = run.details
        if answer.code != "ok":
            details = {**details, "message": answer.message, "errors": answer.errors}
        if run.mended:
            details = {**details, "mended": run.mended}
        self._attach(record, run, data, details)
        record.has_row = run.has_row
        if run.key_taken:
            record.idempotency_digest = run.idempotency_digest
            record.sealed_answer = None if give_back else self.idempotency.seal(run, answer)
        if give_back:
            record.unused_approval = run.details.get("approval_id")
        self._calls.add(record)

    def _attach(self, record: CallRecord, run: CallContext, data: object, details: dict[str, Any]) -> None:
        release, shared = run.target, run.call.secrets
        wanted = release and run.access.policy.store_payloads and (shared is None or shared.store_payloads)
        if not (release and wanted and self._calls.keeps_payloads):
            record.attach_outline(details)
            return
        context = declared_context(run.call, release.context) if release.context else None
        marked = release.sensitive
        if marked and record.code == "invalid_arguments" and isinstance(run.arguments, dict):
            # An undeclared argument may be a sensitive one, misspelt.
            marked |= run.arguments.keys() - release.parameters.accepted
        record.attach(Payloads(run.arguments, data, context), details, marked, shared)


def _record(run: CallContext, code: str, duration_ms: float | None) -> CallRecord:
    call, release = run.call, run.target
    return CallRecord(
        run.id,
        run.at,
        release.skill.key if release else _storable(skill_key(call.skill)),
        release.version if release else None,
        release.skill.owner if release else None,
        call.caller.name,
        call.source,
        code,
        duration_ms,
        call.trace_id and _storable(call.trace_id),
        call.decision_id and _storable(call.decision_id),
        call.parent_id,
    )


def _storable(text: str) -> str:
    """Whichever door it came through, no caller's text may cost a batch of records."""
    text = text[:200]
    return text if text.isprintable() else ascii(text)[1:-1]
