"""Drift as people see it: what is stored, and a check on request."""

import asyncio

import sqlalchemy as sa
from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.contracts.changes import ContractChange
from skill_registry_server.core.model import ChangeResponse, Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import Page
from skill_registry_server.db.tables.drift import DriftRow
from skill_registry_server.drift.check import check_server, is_superseded
from skill_registry_server.drift.servers import NoToolList, ToolServer, tool_servers
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.registry import Registry


class DriftRecord(Model):
    id: str
    version: str
    owner: str
    reason: str | None = Field(description="Why it is stopped. Null if it can still be called.")
    changes: list[ContractChange] = Field(
        description="From the tool as it was reviewed to the tool as it is."
    )
    draft: str | None = Field(description="The version that was proposed in its place.")
    superseded: bool = Field(
        description="A newer version is live. Such a one is listed only while it is stopped."
    )


class UnreadServer(Model):
    skills: list[str]
    detail: str


class DriftReport(ChangeResponse):
    items: list[DriftRecord]
    checked: int = Field(description="How many versions were compared.")
    unreachable: list[UnreadServer] = Field(description="Servers that gave no whole list. That is no drift.")


def _manages(actor: Principal, release: Release) -> bool:
    return actor.has(Role.OPS) or actor.owns(release.skill.owner)


async def list_drift(
    db: Database, skills: Skills, actor: Principal, skill_id: str | None = None
) -> Page[DriftRecord]:
    """The live versions whose tools have changed, stopped ones first."""
    actor.require(Role.AUTHOR, Role.OPS)
    records = []
    query = sa.select(DriftRow).where(sa.func.json_array_length(DriftRow.changes) > 0)
    for row in await db.scalars(query.filter_by(key=skill_key(skill_id)) if skill_id else query):
        release = skills.release(row.key, row.version)
        if release and release.is_live and _manages(actor, release):
            skill, superseded = release.skill, is_superseded(release)
            if row.reason or not superseded:
                records.append(
                    DriftRecord.from_row(row, id=skill.id, owner=skill.owner, superseded=superseded)
                )
    return Page(
        items=sorted(records, key=lambda each: (each.superseded, not each.reason, each.id, each.version))
    )


async def check_now(registry: Registry, actor: Principal) -> DriftReport:
    """Check the servers of the skills that the actor manages."""
    actor.require(Role.AUTHOR, Role.OPS)
    skills, unreachable = (await registry.follower.catch_up()).skills, []

    async def check(server: ToolServer) -> int:
        if not (own := [release for release in server.releases if _manages(actor, release)]):
            return 0
        try:
            await check_server(registry, server)
        except NoToolList as error:
            unreachable.append(
                UnreadServer(skills=sorted({each.skill.id for each in own}), detail=str(error))
            )
            return 0
        return len(own)

    counts = await asyncio.gather(*map(check, tool_servers(registry.invoker.mcp, skills).values()))
    items = (await list_drift(registry.db, skills, actor)).items
    return DriftReport(items=items, checked=sum(counts), unreachable=unreachable)
