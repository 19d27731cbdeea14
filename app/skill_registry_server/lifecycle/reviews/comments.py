"""Comments on a version. They stay with it even when its content is replaced."""

from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field, StringConstraints

from skill_registry_server.access.principal import Principal
from skill_registry_server.core.errors import Invalid
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Change, Database
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.db.tables.skills import CommentRow, VersionRow
from skill_registry_server.skills.lookup import version_for
from skill_registry_server.skills.status import record_event


class NewComment(Model, json_schema_extra={"examples": [{"text": "Why is the timeout so long?"}]}):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]


class Comment(Model, from_attributes=True):
    revision: int
    author: str
    at: datetime
    text: str
    decision: str | None = Field(description="`approve` or `reject`, if it came with a review.")
    source_hash: str = Field(description="Of the content at the time.")


async def comment(
    db: Database, actor: Principal, skill_id: str, version: str, request: NewComment
) -> Comment:
    async with db.change(actor.name) as change:
        row = await version_for(change.session, actor, skill_id, version)
        revision = record_event(change, row, "review.commented")
        return Comment.model_validate(add_comment(change, row, revision, request.text))


async def list_comments(
    db: Database, actor: Principal, skill_id: str, version: str, paging: Paging
) -> Page[Comment]:
    """A version's comments, oldest first."""
    cursor = paging.cursor or "0"
    if not (cursor.isdecimal() and len(cursor) <= 18):
        raise Invalid("The cursor does not belong to this listing.")
    async with db.read() as session:
        row = await version_for(session, actor, skill_id, version)
        query = sa.select(CommentRow).filter_by(key=row.key, version=row.version)
        query = query.where(CommentRow.revision > int(cursor)).order_by(CommentRow.revision)
        rows = await session.scalars(query.limit(paging.limit + 1))
        return Page.cut([Comment.model_validate(each) for each in rows], paging, lambda c: str(c.revision))


def add_comment(
    change: Change, row: VersionRow, revision: int, text: str, decision: str | None = None
) -> CommentRow:
    comment = CommentRow(
        revision=revision,
        key=row.key,
        version=row.version,
        source_hash=row.source_hash,
        author=change.actor,
        decision=decision,
        text=text,
        at=change.now,
    )
    change.session.add(comment)
    return comment
