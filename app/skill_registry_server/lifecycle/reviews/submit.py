"""Submitting a draft for review, and withdrawing it."""

from pydantic import Field

from skill_registry_server.access.principal import Principal
from skill_registry_server.core.errors import Conflict
from skill_registry_server.core.model import Model
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Change, Database
from skill_registry_server.db.tables.skills import Status, VersionRow
from skill_registry_server.lifecycle.records import VersionRecord, version_record
from skill_registry_server.lifecycle.release.publish import publish_if_asked
from skill_registry_server.registry import Registry
from skill_registry_server.skills.lookup import owned_version
from skill_registry_server.skills.quorum import approvals_needed
from skill_registry_server.skills.status import record_event, require_status, set_status


class SubmitRequest(Model):
    publish_on_approval: bool = Field(default=False, examples=[True])


def submitted_status(settings: Settings, row: VersionRow) -> Status:
    return Status.IN_REVIEW if approvals_needed(settings, row) else Status.APPROVED


def ask_for_publication(change: Change, row: VersionRow) -> None:
    """Record that the version is to be published on approval, in the actor's name."""
    if not (row.publish_for or row.published_at):
        row.publish_for = change.actor
        record_event(change, row, "review.publication_asked")


def send_to_review(settings: Settings, change: Change, row: VersionRow) -> None:
    row.submitters = sorted({*row.submitters, change.actor})
    status = submitted_status(settings, row)
    event = "review.requested" if status == Status.IN_REVIEW else "review.not_needed"
    set_status(change, row, status, event, source_hash=row.source_hash)


async def submit(
    registry: Registry, actor: Principal, skill_id: str, version: str, request: SubmitRequest
) -> VersionRecord:
    async with registry.db.change(actor.name) as change:
        row = await owned_version(change.session, actor, skill_id, version)
        actor.require_owner(row.skill.owner)
        if row.status != submitted_status(registry.settings, row):
            require_status(row, "submit it", [Status.DRAFT])
            if row.manifest.lacks_executor:
                detail = "It has no executor. Register it again with one, or use `register --executor URL`."
                raise Conflict(detail, code="no_executor")
            send_to_review(registry.settings, change, row)
        if request.publish_on_approval:
            ask_for_publication(change, row)
        record = version_record(registry.settings, row)
    return await publish_if_asked(registry, record)


async def withdraw(
    db: Database, settings: Settings, actor: Principal, skill_id: str, version: str
) -> VersionRecord:
    async with db.change(actor.name) as change:
        row = await owned_version(change.session, actor, skill_id, version)
        actor.require_owner(row.skill.owner)
        if row.status != Status.DRAFT:
            require_status(row, "withdraw it", [Status.IN_REVIEW])
            row.approved_by, row.publish_for = [], None
            set_status(change, row, Status.DRAFT, "review.withdrawn")
        return version_record(settings, row)
