"""Requests, uses up and releases approvals. An approval is for one exact call, and is used up by it."""

from datetime import timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

from skill_registry_server.access.keys import Keys
from skill_registry_server.core import jsontext
from skill_registry_server.core.ids import new_id
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import ApprovalRow
from skill_registry_server.invoke.call import BoundCall
from skill_registry_server.invoke.errors import CallError

MAX_PENDING = 200
"""For one caller, so that none can bury the approvers."""


class ApprovalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    USED = "used"
    EXPIRED = "expired"


def seal_label(approval_id: str) -> str:
    """The label that a waiting call is encrypted under."""
    return f"approval/{approval_id}"


def _call_digest(bound: BoundCall, arguments: Any) -> str:
    call, release = bound.call, bound.release
    context = call.caller.context(call.context)
    return jsontext.digest([call.caller.name, release.source_hash, release.skill.owner, context, arguments])


def _unexpired(db: Database, digest: str) -> sa.ColumnElement[bool]:
    return (ApprovalRow.call_digest == digest) & (ApprovalRow.expires_at > db.clock.now())


async def use_approval(
    db: Database, connection: AsyncConnection, bound: BoundCall, arguments: Any
) -> str | None:
    """Uses up the call's approval and returns its id, unless another request for the same call was rejected."""
    same_call = _unexpired(db, _call_digest(bound, arguments))
    rejected = sa.select(ApprovalRow.id).where(same_call, ApprovalRow.status == ApprovalStatus.REJECTED)
    use = (
        sa.update(ApprovalRow)
        .where(same_call, ApprovalRow.status == ApprovalStatus.APPROVED, ~rejected.correlate(None).exists())
        .values(status=ApprovalStatus.USED)
    )
    return await connection.scalar(use.returning(ApprovalRow.id))


async def release_approvals(connection: AsyncConnection, ids: list[str]) -> None:
    """Makes approvals usable again, after calls that had no effect."""
    release = sa.update(ApprovalRow).where(ApprovalRow.id.in_(ids)).values(status=ApprovalStatus.APPROVED)
    await connection.execute(release)


async def request_approval(
    db: Database, keys: Keys, bound: BoundCall, arguments: Any, seconds: float
) -> CallError:
    """Requests approval, and returns the error that tells the caller. A repeat finds the same request."""
    async with db.read() as session:
        row = await _find_request(db, session, _call_digest(bound, arguments))
    row = row or await _create_request(db, keys, bound, arguments, seconds)
    if row.status == ApprovalStatus.REJECTED:
        reason = f": {row.comment}" if row.comment else "."
        message = f"An approver refused this call, so do not repeat it{reason}"
        return CallError("approval_denied", message, approval_id=row.id)
    message = (
        "This call needs approval, and has not run. Once it is approved, repeat it with the same arguments."
    )
    return CallError("approval_required", message, approval_id=row.id)


async def _find_request(db: Database, session: AsyncSession, digest: str) -> ApprovalRow | None:
    query = sa.select(ApprovalRow).where(_unexpired(db, digest), ApprovalRow.status != ApprovalStatus.USED)
    return max(
        await session.scalars(query), key=lambda row: row.status == ApprovalStatus.REJECTED, default=None
    )


async def _create_request(
    db: Database, keys: Keys, bound: BoundCall, arguments: Any, seconds: float
) -> ApprovalRow:
    caller, skill, digest = bound.call.caller, bound.release.skill, _call_digest(bound, arguments)
    async with db.change(caller.name) as change:
        if row := await _find_request(db, change.session, digest):
            return row
        pending = sa.select(sa.func.count()).where(
            ApprovalRow.caller == caller.name,
            ApprovalRow.status == ApprovalStatus.PENDING,
            ApprovalRow.expires_at > change.now,
        )
        if (await change.session.execute(pending)).scalar_one() >= MAX_PENDING:
            message = f"{MAX_PENDING} of your calls already wait for approval."
            raise CallError("rate_limited", message, retry_after=60)
        approval_id = new_id(bound.at)
        payload = jsontext.encode({"arguments": arguments, "context": caller.context(bound.call.context)})
        row = ApprovalRow(
            id=approval_id,
            call_digest=digest,
            caller=caller.name,
            key=skill.key,
            version=bound.release.version,
            sealed_call=keys.seal(payload, seal_label(approval_id)),
            status=ApprovalStatus.PENDING,
            requested_at=change.now,
            expires_at=change.now + timedelta(seconds=seconds),
        )
        change.session.add(row)
        change.record("approval.requested", approval_id, skill.owner, skill=skill.id, version=row.version)
        return row
