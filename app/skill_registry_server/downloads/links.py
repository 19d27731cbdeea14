"""Links that download chosen instruction skills and do nothing else.

Installers such as `npx skills add` send no header and write the address into a lock file, so a link must not
be a token. It never gives more than its creator may use at that moment, and ends with the token that created it.
"""

import secrets
from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.access.tokens import hash_token
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.entries import Release
from skill_registry_server.core.errors import FieldError, Forbidden, Invalid, NotFound, Unauthenticated
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.db.tables.access import DownloadLinkRow
from skill_registry_server.downloads.folders import instruction_skills
from skill_registry_server.manifest.fields import SkillId, skill_key

PREFIX = "skd_"
PATH = "/downloads"


class NewLink(Model):
    skills: list[SkillId] = Field(min_length=1, max_length=1000, examples=[["refund-policy"]])
    expires_in_days: float | None = Field(default=None, gt=0, le=3660)


class LinkRecord(Model, from_attributes=True):
    id: str
    principal: str
    skills: list[str]
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedLink(LinkRecord):
    url: str = Field(description="Shown only once.")


async def create_link(
    db: Database, catalog: Catalog, actor: Principal, request: NewLink, site: str
) -> IssuedLink:
    if actor.token_hash is None:
        raise Forbidden("Creating a link needs a registry token, since the link would outlive a JWT.")
    offered = instruction_skills(catalog.view(actor))
    errors = [
        FieldError(
            f"/skills/{index}", f"{skill_id} is not an instruction skill that is granted to {actor.name}"
        )
        for index, skill_id in enumerate(request.skills)
        if skill_key(skill_id) not in offered
    ]
    if errors:
        raise Invalid("A link can only hold instruction skills that you may use yourself.", errors=errors)
    secret = PREFIX + secrets.token_urlsafe(32)
    async with db.change(actor.name) as change:
        days = request.expires_in_days
        row = DownloadLinkRow(
            id=secrets.token_hex(8),
            hash=hash_token(secret),
            principal=actor.name,
            token_hash=actor.token_hash,
            skills=sorted(set(request.skills)),
            created_at=change.now,
            expires_at=change.now + timedelta(days=days) if days else None,
        )
        change.session.add(row)
        change.record("download_link.created", row.id, skills=row.skills, expires_at=row.expires_at)
        return IssuedLink.from_row(row, url=f"{site}{PATH}/{secret}")


async def list_links(db: Database, actor: Principal, paging: Paging) -> Page[LinkRecord]:
    query = sa.select(DownloadLinkRow).where(
        DownloadLinkRow.revoked_at.is_(None), DownloadLinkRow.id > (paging.cursor or "")
    )
    if not actor.has(Role.OPS):
        query = query.where(DownloadLinkRow.principal == actor.name)
    rows = await db.scalars(query.order_by(DownloadLinkRow.id).limit(paging.limit + 1))
    return Page.cut([LinkRecord.model_validate(row) for row in rows], paging, lambda link: link.id)


async def revoke_link(db: Database, actor: Principal, link_id: str) -> LinkRecord:
    async with db.change(actor.name) as change:
        row = await change.session.get(DownloadLinkRow, link_id)
        if row is None or not (row.principal == actor.name or actor.has(Role.OPS)):
            raise NotFound(f"There is no download link {link_id}.", code="link_not_found")
        if not row.revoked_at:
            row.revoked_at = change.now
            change.record("download_link.revoked", row.id)
        return LinkRecord.model_validate(row)


async def linked_skills(db: Database, catalog: Catalog, secret: str) -> dict[str, Release]:
    """The skills that a link may download now. Never cached, so a revocation holds everywhere at once."""
    async with db.read() as session:
        row = await session.scalar(sa.select(DownloadLinkRow).filter_by(hash=hash_token(secret)))
    not_found = NotFound("This download link is unknown, expired or revoked.", code="link_not_found")
    if row is None or row.revoked_at or (row.expires_at and row.expires_at <= db.clock.now()):
        raise not_found
    try:
        creator = catalog.directory.current(Principal(row.principal, token_hash=row.token_hash))
    except Unauthenticated:
        raise not_found from None
    offered = instruction_skills(catalog.view(creator))
    return {key: offered[key] for key in map(skill_key, row.skills) if key in offered}
