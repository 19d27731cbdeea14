"""Reading the audit log."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.core.model import Model
from skill_registry_server.core.payloads import PayloadObject
from skill_registry_server.db.database import Database
from skill_registry_server.db.lookup import Indexed, distinct_values, find_ids
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.db.tables.cluster import EventRow
from skill_registry_server.manifest.fields import skill_key


class EventFilter(Paging):
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$")
    after: int = Field(default=0, ge=0, lt=2**63, description="Only events after this revision.")
    type: str | None = Field(
        default=None, description="A type such as `skill.published`, or a topic such as `skill`."
    )
    subject: str | None = None
    actor: str | None = None
    order: Literal["oldest", "newest"] = "oldest"


class Event(Model, from_attributes=True):
    revision: int
    at: datetime
    actor: str
    type: str
    subject: str
    team: str | None
    details: PayloadObject


def of_type(type_or_topic: str) -> sa.ColumnElement[bool]:
    """Match the events of one type, such as `skill.published`, or of a whole topic, such as `skill`."""
    return (EventRow.type == type_or_topic) | EventRow.type.startswith(f"{type_or_topic}.", autoescape=True)


async def list_events(db: Database, actor: Principal, filters: EventFilter) -> Page[Event]:
    actor.require(Role.OPS)
    bounds, newest = [EventRow.revision > filters.after], filters.order == "newest"
    if filters.cursor:
        last = int(filters.cursor)
        bounds.append(EventRow.revision < last if newest else EventRow.revision > last)
    indexed = []
    if filters.subject:
        indexed.append(Indexed(EventRow.subject, {filters.subject, skill_key(filters.subject)}))
    if filters.actor:
        indexed.append(Indexed(EventRow.actor, [filters.actor]))
    if filters.type:
        types = await distinct_values(db, EventRow.type)
        indexed.append(
            Indexed(EventRow.type, [each for each in types if f"{each}.".startswith(f"{filters.type}.")])
        )
    page = await find_ids(
        db, EventRow.revision, indexed, limit=filters.limit + 1, bounds=bounds, newest_first=newest
    )
    query = sa.select(EventRow).where(EventRow.revision.in_(page))
    query = query.order_by(EventRow.revision.desc() if newest else EventRow.revision)
    events = [Event.model_validate(row) for row in await db.scalars(query)]
    return Page.cut(events, filters, lambda event: str(event.revision))
