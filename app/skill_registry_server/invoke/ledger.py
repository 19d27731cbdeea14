"""What a call reserves in the database before it is sent, and how that is settled with its record."""

from time import perf_counter
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from skill_registry_server.access.keys import Keys
from skill_registry_server.calls.log import CallLog
from skill_registry_server.calls.record import COLUMNS, CallRecord, Payloads
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import IN_PROGRESS, CallRow
from skill_registry_server.invoke.approvals.requests import release_approvals, request_approval, use_approval
from skill_registry_server.invoke.call import BoundCall, Invocation
from skill_registry_server.invoke.checks import declared_context
from skill_registry_server.invoke.idempotency import Idempotency, settle_keys
from skill_registry_server.invoke.rate_limits import count_toward_limits
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.telemetry import metrics

_INSERT_CALL = sa.insert(CallRow)


class Hold(NamedTuple):
    """What a call holds until its record is written."""

    has_row: bool
    """It has an `in_progress` row, which its record replaces."""
    key_digest: str | None
    approval_id: str | None
    commit_error: Exception | None = None
    """If set, the call must not be sent. It is still settled, since only the commit's reply may have been lost."""
    release: bool = False
    """The call had no effect, so its key and approval can be used again."""


class _NotApproved(Exception):
    pass


def needs_database(bound: BoundCall) -> bool:
    return (
        bound.is_write
        or bound.key_digest is not None
        or bound.access.needs_approval
        or any(grant.rate_limit for grant in bound.access.grants)
    )


class Ledger:
    def __init__(self, settings: Settings, db: Database, keys: Keys, calls: CallLog) -> None:
        self.idempotency = Idempotency(db, keys)
        self._db = db
        self._keys = keys
        self._calls = calls
        self._settings = settings

    async def reserve(self, bound: BoundCall, arguments: Any) -> Hold | None:
        """Acquires the key, rate limit and approval in one transaction, so a rejected call uses up none."""
        hold = approval_id = None
        try:
            async with self._db.transaction() as session:
                connection = await session.connection()
                if bound.key_digest:
                    await self.idempotency.acquire(connection, bound)
                await count_toward_limits(self._db, connection, bound)
                if bound.access.needs_approval:
                    if not (approval_id := await use_approval(self._db, connection, bound, arguments)):
                        raise _NotApproved
                    bound.notes.details["approval_id"] = approval_id
                # The row also shows later whether this transaction, and so this call, used the approval.
                if has_row := bound.is_write or approval_id is not None:
                    row = self._record(bound, IN_PROGRESS, None, arguments, None).row()
                    await connection.execute(_INSERT_CALL, dict(zip(COLUMNS, row, strict=True)))
                if has_row or bound.key_digest:
                    hold = Hold(has_row, bound.key_digest, approval_id)
        except _NotApproved:
            seconds = self._settings.call_approval_seconds
            raise await request_approval(self._db, self._keys, bound, arguments, seconds) from None
        except Exception as error:
            if hold is None:
                raise
            return hold._replace(commit_error=error)
        return hold

    def close(
        self, invocation: Invocation, response: InvokeResponse, arguments: Any, data: Any, hold: Hold | None
    ) -> None:
        """Queues the call's record, and with it the settlement of its hold."""
        seconds, code = perf_counter() - invocation.started, response.code
        skill_id = invocation.release.skill.id if isinstance(invocation, BoundCall) else ""
        metrics.count_call(skill_id, code, seconds)
        if code != "ok":
            if self._calls.is_full and not hold:
                return
            invocation.notes.details.update(message=response.message, errors=response.errors)
        if response.mended:
            invocation.notes.details["mended"] = response.mended
        record = self._record(invocation, code, round(seconds * 1000, 3), arguments, data)
        record.hold = hold
        if hold and hold.key_digest and not hold.release:
            record.sealed_response = self.idempotency.seal(hold.key_digest, response)
        self._calls.add(record)

    def _record(
        self, invocation: Invocation, code: str, duration_ms: float | None, arguments: Any, data: Any
    ) -> CallRecord:
        call, notes = invocation.call, invocation.notes
        bound = invocation if isinstance(invocation, BoundCall) else None
        record = CallRecord(
            invocation.id,
            invocation.at,
            bound.release.skill.key if bound else _storable(skill_key(call.skill)),
            bound.release.version if bound else None,
            bound.release.skill.owner if bound else None,
            call.caller.name,
            call.source,
            code,
            duration_ms,
            notes.trace_id and _storable(notes.trace_id),
            call.decision_id and _storable(call.decision_id),
            call.parent_id,
        )
        allowed = self._settings.payload_days > 0 and (notes.secrets is None or notes.secrets.store_payloads)
        if not (allowed and bound and bound.access.policy.store_payloads):
            record.attach_outline(notes.details)
            return record
        release, sensitive = bound.release, bound.release.sensitive
        context = declared_context(call, release.context) if release.context else None
        if sensitive and code == "invalid_arguments" and isinstance(arguments, dict):
            # An undeclared argument may be a sensitive one, misspelt.
            sensitive |= arguments.keys() - release.parameters.accepted
        record.attach(Payloads(arguments, data, context), notes.details, sensitive, notes.secrets)
        return record


async def settle_holds(connection: AsyncConnection, records: list[CallRecord]) -> None:
    """Settles keys and approvals. The call log runs this in the transaction that stores the records."""
    if replaced := {record.id: record.hold for record in records if record.hold.has_row}:
        delete = sa.delete(CallRow).where(CallRow.id.in_(replaced)).returning(CallRow.id)
        # A call whose row was never committed did not use its approval, and a repeat may have by now.
        committed: list[Hold] = [replaced[id] for id in await connection.scalars(delete)]
        if unused := [hold.approval_id for hold in committed if hold.approval_id and hold.release]:
            await release_approvals(connection, unused)
    keys = [(each.hold.key_digest, each.id, each.sealed_response) for each in records if each.hold.key_digest]
    await settle_keys(connection, keys)


def _storable(text: str) -> str:
    """Shortens and escapes a caller's text, so that it cannot make a whole batch of records fail."""
    text = text[:200]
    return text if text.isprintable() else ascii(text)[1:-1]
