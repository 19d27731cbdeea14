"""Linking a company identity to a principal, so that a person is one principal however they sign in."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.access.principals import store_revocation
from skill_registry_server.access.tokens import find_principal
from skill_registry_server.core.errors import Conflict, NotFound
from skill_registry_server.core.model import ChangeResponse, Model
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Change, Database
from skill_registry_server.db.paging import Page
from skill_registry_server.db.tables.access import PrincipalRow
from skill_registry_server.db.tables.sign_in import IdentityRow, SessionRow
from skill_registry_server.db.tables.skills import VersionRow


class Identity(Model, str_strip_whitespace=True):
    subject: str = Field(
        min_length=1, max_length=255, description="The provider's `sub`.", examples=["00u1a2"]
    )
    issuer: str | None = Field(default=None, max_length=255, description="By default, the configured one.")


class IdentityRecord(ChangeResponse, from_attributes=True):
    issuer: str
    subject: str
    principal: str
    follows_groups: bool = Field(description="Whether its groups decide the principal's teams and roles.")
    linked_at: datetime


def _primary_key(settings: Settings, request: Identity) -> dict[str, str]:
    if not (issuer := request.issuer or settings.oidc_issuer):
        raise Conflict("Company sign-in is not set up. Set SKILL_REGISTRY_OIDC_ISSUER, or give `issuer`.")
    return {"issuer": issuer, "subject": request.subject}


async def list_identities(db: Database, actor: Principal, name: str) -> Page[IdentityRecord]:
    actor.require_self(name, Role.OPS)
    query = sa.select(IdentityRow).where(IdentityRow.principal == name).order_by(IdentityRow.linked_at)
    return Page(items=[IdentityRecord.model_validate(row) for row in await db.scalars(query)])


async def link_identity(
    db: Database, settings: Settings, actor: Principal, name: str, request: Identity
) -> IdentityRecord:
    """Link an identity to a principal. A principal that the identity's first sign-in created is merged into it."""
    actor.require(Role.ADMIN)
    key = _primary_key(settings, request)
    async with db.change(actor.name) as change:
        await find_principal(change.session, name)
        row = await change.session.get(IdentityRow, key)
        if row and row.principal == name:
            return IdentityRecord.model_validate(row)
        if row and not row.follows_groups:
            raise Conflict(
                f"That identity is linked to {row.principal}. Unlink it first.", code="identity_taken"
            )
        if row:
            await _merge(change, row.principal, name)
        linked = IdentityRow(
            **key, principal=name, follows_groups=False, groups_issued_at=0, linked_at=change.now
        )
        await change.session.merge(linked)
        change.record("principal.identity_linked", name, **key)
        return IdentityRecord.model_validate(linked)


async def unlink_identity(
    db: Database, settings: Settings, actor: Principal, name: str, request: Identity
) -> IdentityRecord:
    """Unlink an identity, and end the principal's sessions that began with a company sign-in."""
    actor.require(Role.ADMIN)
    key = _primary_key(settings, request)
    async with db.change(actor.name) as change:
        row = await change.session.get(IdentityRow, key)
        if row is None or row.principal != name:
            raise NotFound(f"{name} has no identity {request.subject}.")
        await change.session.delete(row)
        await change.session.execute(
            sa.delete(SessionRow).where(SessionRow.principal == name, SessionRow.token_hash.is_(None))
        )
        change.record("principal.identity_unlinked", name, **key)
        return IdentityRecord.model_validate(row)


async def _merge(change: Change, old: str, new: str) -> None:
    """Revoke the old principal. For the second-reviewer rule, its submissions and approvals pass to the new one."""
    await store_revocation(change, await change.session.get_one(PrincipalRow, old), merged_into=new)
    unpublished = sa.select(VersionRow).where(VersionRow.published_at.is_(None))
    for version in await change.session.scalars(unpublished):
        if old in version.submitters:
            version.submitters = sorted({*version.submitters, new})
        approvers = dict.fromkeys(new if name == old else name for name in version.approved_by)
        version.approved_by = [name for name in approvers if name not in version.submitters]
