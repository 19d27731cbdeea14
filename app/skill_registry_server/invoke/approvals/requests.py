"""A sensitive call waits for approval, which is for exactly that call and is used up by it."""

from datetime import timedelta
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.keys import Keys
from skill_registry_server.core import jsontext
from skill_registry_server.core.ids import new_id
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import ApprovalRow
from skill_registry_server.invoke.call import CallContext
from skill_registry_server.invoke.failures import Failure

MAX_PENDING = 200
"""For one caller, so that none can bury the approvers."""


class ApprovalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    USED = "used"
    EXPIRED = "expired"


def call_place(approval_id: str) -> str:
    """What a waiting call is sealed for."""
    return f"approval/{approval_id}"


def _call_digest(run: CallContext) -> str:
    call, release = run.call, run.release
    context = call.caller.context(call.context)
    return jsontext.digest(
        [call.caller.name, release.source_hash, release.skill.owner, context, run.arguments]
    )


async def use_approval(db: Database, session: AsyncSession, run: CallContext) -> bool:
    """Uses up the call's approval, unless another request for the same call was rejected."""
    same_call = (ApprovalRow.call_digest == _call_digest(run)) & (ApprovalRow.expires_at > db.clock.now())
    rejected = sa.select(ApprovalRow.id).where(same_call, ApprovalRow.status == ApprovalStatus.REJECTED)
    use = (
        sa.update(ApprovalRow)
        .where(same_call, ApprovalRow.status == ApprovalStatus.APPROVED, ~rejected.correlate(None).exists())
        .values(status=ApprovalStatus.USED)
    )
    if approval_id := await session.scalar(use.returning(ApprovalRow.id)):
        run.details["approval_id"] = approval_id
    return approval_id is not None


async def ask_for_approval(db: Database, keys: Keys, run: CallContext, valid_seconds: float) -> Failure:
    """Asking again for the same call gives the same request, or its refusal."""
    async with db.read() as session:
        row = await _open_request(db, session, run)
    row = row or await _request(db, keys, run, valid_seconds)
    if row.status == ApprovalStatus.REJECTED:
        why = f": {row.comment}" if row.comment else "."
        return Failure(
            "approval_denied", f"An approver refused this call, so do not repeat it{why}", approval_id=row.id
        )
    message = (
        "This call needs approval, and has not run. Once it is approved, repeat it with the same arguments."
    )
    return Failure("approval_required", message, approval_id=row.id)


async def _open_request(db: Database, session: AsyncSession, run: CallContext) -> ApprovalRow | None:
    rows = await session.scalars(
        sa.select(ApprovalRow).where(
            ApprovalRow.call_digest == _call_digest(run),
            ApprovalRow.status != ApprovalStatus.USED,
            ApprovalRow.expires_at > db.clock.now(),
        )
    )
    return max(rows, key=lambda row: row.status == ApprovalStatus.REJECTED, default=None)


async def _request(db: Database, keys: Keys, run: CallContext, valid_seconds: float) -> ApprovalRow:
    caller, skill = run.call.caller, run.release.skill
    async with db.change(caller.name, wait=False) as change:
        if row := await _open_request(db, change.session, run):
            return row
        pending = sa.select(sa.func.count()).where(
            ApprovalRow.caller == caller.name,
            ApprovalRow.status == ApprovalStatus.PENDING,
            ApprovalRow.expires_at > change.now,
        )
        if (await change.session.execute(pending)).scalar_one() >= MAX_PENDING:
            raise Failure(
                "rate_limited", f"{MAX_PENDING} of your calls already wait for approval.", retry_after=60
            )
        approval_id = new_id(run.at)
        asked = jsontext.encode({"arguments": run.arguments, "context": caller.context(run.call.context)})
        row = ApprovalRow(
            id=approval_id,
            call_digest=_call_digest(run),
            caller=caller.name,
            key=skill.key,
            version=run.release.version,
            sealed_call=keys.seal(asked, call_place(approval_id)),
            status=ApprovalStatus.PENDING,
            requested_at=change.now,
            expires_at=change.now + timedelta(seconds=valid_seconds),
        )
        change.session.add(row)
        change.record("approval.requested", approval_id, skill.owner, skill=skill.id, version=row.version)
        return row
