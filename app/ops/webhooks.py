"""Subscribing to events: ops to all of them, and a team to its own."""

import base64
import secrets
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from app.access.principal import Principal, Role
from app.db.paging import Page
from app.db.tables.webhooks import WebhookRow
from app.errors import Conflict, NotFound
from app.ids import new_id
from app.manifest.executors.base import Url
from app.manifest.fields import Model, Name
from app.registry import Registry

MAX_PER_TEAM = 20


class NewWebhook(Model):
    url: Url = Field(examples=["https://chat.internal/hooks/skills"])
    team: Name | None = Field(default=None, description="Only this team's events. Ops may leave it out.")
    events: list[Annotated[str, Field(pattern=r"^[a-z_]{1,40}(\.[a-z_]{1,40})?$")]] = Field(
        default_factory=list,
        max_length=50,
        description="Types or topics. None means all.",
        examples=[["review.requested", "breaker"]],
    )


class WebhookRecord(Model, from_attributes=True):
    id: str
    team: str | None
    url: str
    events: list[str]
    revision: int = Field(description="It has been sent everything up to this event.")
    attempts: int
    retry_at: datetime | None
    last_error: str | None
    given_up: int = Field(description="Events that were skipped after their last retry.")


class CreatedWebhook(WebhookRecord):
    secret: str = Field(description="For Standard Webhooks verification. Shown this once.")


def secret_place(webhook_id: str) -> str:
    """What a webhook's secret is sealed for."""
    return f"webhook/{webhook_id}"


def _require_subscriber(actor: Principal, team: str | None) -> None:
    if team is None:
        actor.require(Role.OPS)
    else:
        actor.require_owner(team, Role.OPS)


async def subscribe(registry: Registry, actor: Principal, request: NewWebhook) -> CreatedWebhook:
    _require_subscriber(actor, request.team)
    webhook_id = new_id(registry.clock.time())
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    async with registry.db.change(actor.name, wait=False) as change:
        existing = await change.session.execute(
            sa.select(sa.func.count()).where(WebhookRow.team == request.team)
        )
        if existing.scalar_one() >= MAX_PER_TEAM:
            raise Conflict(f"A team may have {MAX_PER_TEAM} webhooks. Delete one first.")
        # A webhook's path is often its credential, so the event names the host alone.
        host = request.url.split("/")[2].partition("?")[0]
        row = WebhookRow(
            id=webhook_id,
            **dict(request),
            sealed_secret=registry.keys.seal(secret.encode(), secret_place(webhook_id)),
            revision=change.record(
                "webhook.created", webhook_id, request.team, host=host, events=request.events
            ),
            attempts=0,
            given_up=0,
        )
        change.session.add(row)
        return CreatedWebhook(**dict(WebhookRecord.model_validate(row)), secret=secret)


async def unsubscribe(registry: Registry, actor: Principal, webhook_id: str) -> WebhookRecord:
    actor.require(Role.AUTHOR, Role.OPS)
    async with registry.db.change(actor.name, wait=False) as change:
        if (row := await change.session.get(WebhookRow, webhook_id)) is None:
            raise NotFound(f"There is no webhook {webhook_id}.")
        _require_subscriber(actor, row.team)
        await change.session.delete(row)
        change.record("webhook.deleted", webhook_id, row.team)
        return WebhookRecord.model_validate(row)


async def list_webhooks(registry: Registry, actor: Principal) -> Page[WebhookRecord]:
    actor.require(Role.AUTHOR, Role.OPS)
    query = sa.select(WebhookRow).where(
        sa.true() if actor.has(Role.OPS) else WebhookRow.team.in_(actor.teams)
    )
    async with registry.db.read() as session:
        rows = await session.scalars(query.order_by(WebhookRow.id))
        return Page(items=[WebhookRecord.model_validate(row) for row in rows])
