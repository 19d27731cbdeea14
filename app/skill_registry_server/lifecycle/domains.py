"""Domain reservations. Grants select by domain, so ops can limit one to certain teams and executor hosts."""

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import PEOPLE, Principal, Role
from skill_registry_server.access.secrets import HostPattern
from skill_registry_server.catalog.directory import Directory
from skill_registry_server.core.errors import Conflict, Forbidden, NotFound
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import Page
from skill_registry_server.db.tables.access import DomainRow
from skill_registry_server.db.tables.skills import LIVE, SkillRow, VersionRow
from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.manifest.fields import Name
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.outbound.policy import host_matches


class DomainReservation(Model):
    teams: list[Name] = Field(min_length=1, examples=[["payments"]])
    hosts: list[HostPattern] = Field(default_factory=list, description="Empty means any.")


class DomainRecord(DomainReservation, from_attributes=True):
    name: str


def _violation(directory: Directory, domain: DomainRow, manifest: Manifest, team: str) -> str | None:
    if team not in domain.teams:
        return f"The domain {domain.name} is reserved for: {', '.join(domain.teams)}."
    if domain.hosts and isinstance(executor := manifest.executor, RemoteExecutor):
        service = directory.services.get(executor.service or "")
        url = service.url if service else executor.url
        if url and not host_matches(url, domain.hosts):
            return f"Executors in the domain {domain.name} must be on: {', '.join(domain.hosts)}."
    return None


async def check_domain(directory: Directory, session: AsyncSession, manifest: Manifest, team: str) -> None:
    """Raise if the manifest's domain is reserved for other teams or hosts."""
    if manifest.domain is None:
        return
    if "domains" not in session.info:
        session.info["domains"] = {row.name: row for row in await session.scalars(sa.select(DomainRow))}
    domain = session.info["domains"].get(manifest.domain)
    if domain and (violation := _violation(directory, domain, manifest, team)):
        raise Forbidden(violation, code="domain_reserved")


async def reserve_domain(
    db: Database, directory: Directory, actor: Principal, name: str, request: DomainReservation
) -> DomainRecord:
    actor.require(Role.OPS)
    live_in_domain = (
        sa.select(VersionRow, SkillRow.id, SkillRow.owner)
        .join(SkillRow)
        .where(VersionRow.domain == name, VersionRow.status.in_(LIVE))
    )
    async with db.change(actor.name) as change:
        domain = DomainRow(name=name, teams=request.teams, hosts=request.hosts)
        violating = [
            f"{skill_id}@{row.version}"
            for row, skill_id, owner in await change.session.execute(live_in_domain)
            if _violation(directory, domain, row.manifest, owner)
        ]
        if violating:
            names = ", ".join(violating[:20])
            detail = f"Live versions would break this reservation: {names}. Retire or transfer them."
            raise Conflict(detail, code="domain_in_use", versions=violating)
        stored = await change.session.merge(domain)
        if stored in change.session.new or change.session.is_modified(stored):
            change.record("domain.reserved", name, teams=request.teams, hosts=request.hosts)
        return DomainRecord.model_validate(domain)


async def free_domain(db: Database, actor: Principal, name: str) -> DomainRecord:
    actor.require(Role.OPS)
    async with db.change(actor.name) as change:
        if (row := await change.session.get(DomainRow, name)) is None:
            raise NotFound(f"The domain {name} is not reserved.")
        await change.session.delete(row)
        change.record("domain.freed", name)
        return DomainRecord.model_validate(row)


async def list_domains(db: Database, actor: Principal) -> Page[DomainRecord]:
    actor.require(*PEOPLE)
    rows = await db.scalars(sa.select(DomainRow).order_by(DomainRow.name))
    return Page(items=[DomainRecord.model_validate(row) for row in rows])
