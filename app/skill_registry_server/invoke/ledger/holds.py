"""What a call holds while it runs, and how that is settled in the transaction that stores its record."""

from dataclasses import dataclass

import sqlalchemy as sa

from skill_registry_server.calls.log import Settle
from skill_registry_server.calls.record import CallRecord
from skill_registry_server.db.database import Database
from skill_registry_server.db.statements import Query, for_rows
from skill_registry_server.db.tables.calls import ApprovalRow, CallRow
from skill_registry_server.invoke.approvals.requests import RELEASE_APPROVAL
from skill_registry_server.invoke.background.store import answer_settlement
from skill_registry_server.invoke.ledger.idempotency import key_settlement


@dataclass(slots=True)
class Hold:
    has_row: bool
    """It has an `in_progress` row, which its record replaces."""
    key_digest: str | None
    approval_id: str | None
    commit_error: Exception | None = None
    """If set, the call must not be sent. It is still settled, since only the commit's reply may have been lost."""
    release: bool = False
    """The call had no effect, so its key and approval can be used again."""
    record: CallRecord | None = None
    """From `Ledger.close` until `Ledger.settle`."""
    answer: bytes | None = None
    """A background call's, sealed."""


def settlement(db: Database) -> Settle:
    settle_keys, settle_answers = key_settlement(db), answer_settlement(db)
    unused = db.dialect.json_rows(CallRow.id, ApprovalRow.id.label("approval_id"))
    # A call whose row was never committed did not use its approval, and a repeat may have by now.
    release_approvals = RELEASE_APPROVAL.where(
        ApprovalRow.id.in_(sa.select(unused.c.approval_id).join(CallRow, CallRow.id == unused.c.id))
    )
    delete_rows = sa.delete(CallRow).where(
        db.dialect.is_among(CallRow.id, "rows"), CallRow.duration_ms.is_(None)
    )

    def settle(records: list[CallRecord]) -> list[Query | None]:
        approvals = [
            {"id": record.id, "approval_id": record.hold.approval_id}
            for record in records
            if record.hold.approval_id and record.hold.release
        ]
        return [
            *settle_keys(records),
            *settle_answers(records),
            for_rows(release_approvals, approvals),
            for_rows(delete_rows, [record.id for record in records if record.hold.has_row]),
        ]

    return settle
