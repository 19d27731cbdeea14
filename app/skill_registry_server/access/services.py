"""Named services: ops bind a name to an address, and manifests use the name."""

import sqlalchemy as sa
from pydantic import Field, field_validator

from skill_registry_server.access.principal import PEOPLE, Principal, Role
from skill_registry_server.core.errors import NotFound
from skill_registry_server.core.model import ChangeResponse, Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import Page
from skill_registry_server.db.tables.access import ServiceRow
from skill_registry_server.manifest.executors.base import Url
from skill_registry_server.manifest.fields import Name


class ServiceBinding(Model):
    url: Url = Field(examples=["http://orders.internal:8080"])
    teams: list[Name] = Field(min_length=1, description="Whose skills may use it.", examples=[["shop"]])

    @field_validator("url")
    @classmethod
    def _is_a_base_url(cls, url: str) -> str:
        if set(url) & set("?#{}"):
            raise ValueError("a service's address has no query, fragment or placeholder")
        return url.rstrip("/")


class ServiceRecord(ChangeResponse, from_attributes=True):
    name: str
    url: str
    teams: list[str]


async def bind_service(db: Database, actor: Principal, name: str, request: ServiceBinding) -> ServiceRecord:
    actor.require(Role.OPS)
    async with db.change(actor.name) as change:
        row = await change.session.get(ServiceRow, name) or ServiceRow(name=name)
        if (row.url, row.teams) != (request.url, request.teams):
            change.record("service.bound", name, url=request.url, teams=request.teams, previous_url=row.url)
            row.url, row.teams = request.url, request.teams
            change.session.add(row)
        return ServiceRecord.model_validate(row)


async def unbind_service(db: Database, actor: Principal, name: str) -> ServiceRecord:
    actor.require(Role.OPS)
    async with db.change(actor.name) as change:
        if (row := await change.session.get(ServiceRow, name)) is None:
            raise NotFound(f"There is no service {name}.")
        await change.session.delete(row)
        change.record("service.unbound", name, url=row.url)
        return ServiceRecord.model_validate(row)


async def list_services(db: Database, actor: Principal) -> Page[ServiceRecord]:
    actor.require(*PEOPLE)
    rows = await db.scalars(sa.select(ServiceRow).order_by(ServiceRow.name))
    usable = [row for row in rows if actor.has(Role.OPS, Role.REVIEWER) or actor.teams & set(row.teams)]
    return Page(items=[ServiceRecord.model_validate(row) for row in usable])
