"""Sends each webhook its events: in order, and at least once."""

import asyncio
import time
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from app import jsontext
from app.background import logged
from app.db.tables.access import TeamRow
from app.db.tables.fleet import EventRow
from app.db.tables.webhooks import WebhookRow
from app.ops.audit import Event, of_type
from app.ops.webhooks import secret_place
from app.outbound.outcome import trouble_with
from app.outbound.signing import signature_headers
from app.registry import Registry

TIMEOUT_SECONDS = 5
MAX_ATTEMPTS = 13
"""The pause doubles from a second, so an event is tried for a little over an hour."""
_EVENTS_A_ROUND = 200


async def deliver_webhooks(registry: Registry) -> None:
    newest = registry.catalog.revision
    due = sa.select(WebhookRow).where(
        WebhookRow.revision < newest,
        WebhookRow.retry_at.is_(None) | (WebhookRow.retry_at <= registry.clock.now()),
    )
    async with registry.db.read() as session:
        webhooks = (await session.scalars(due)).all()

    async def deliver(webhook: WebhookRow) -> None:
        # One that failed must not end the round, or the next would send alongside those still running.
        with logged("webhook"):
            await _deliver(registry, webhook, newest)

    await asyncio.gather(*map(deliver, webhooks))


async def _deliver(registry: Registry, webhook: WebhookRow, newest: int) -> None:
    async def save(**values: Any) -> None:
        async with registry.db.transaction() as session:
            await session.execute(sa.update(WebhookRow).where(WebhookRow.id == webhook.id).values(**values))

    query = (
        sa.select(EventRow, TeamRow.contact)
        .outerjoin(TeamRow, TeamRow.name == EventRow.team)
        .where(
            EventRow.revision.between(webhook.revision + 1, newest),
            sa.true() if webhook.team is None else EventRow.team == webhook.team,
            sa.or_(*map(of_type, webhook.events)) if webhook.events else sa.true(),
        )
    )
    async with registry.db.read() as session:
        events = (await session.execute(query.order_by(EventRow.revision).limit(_EVENTS_A_ROUND))).all()

    attempts, stop_at = webhook.attempts, time.monotonic() + TIMEOUT_SECONDS
    for row, contact in events:
        error = await _send(registry, webhook, Event.model_validate(row), contact)
        if error and attempts + 1 < MAX_ATTEMPTS:
            retry_at = registry.clock.now() + timedelta(seconds=2**attempts)
            await save(revision=row.revision - 1, attempts=attempts + 1, retry_at=retry_at, last_error=error)
            return
        attempts, given_up = 0, WebhookRow.given_up + int(error is not None)
        await save(revision=row.revision, attempts=0, retry_at=None, last_error=error, given_up=given_up)
        if time.monotonic() > stop_at:
            # A slow receiver must not hold up the next round for the others.
            return
    if len(events) < _EVENTS_A_ROUND:
        await save(revision=newest)


async def _send(registry: Registry, webhook: WebhookRow, event: Event, contact: str | None) -> str | None:
    data = event.model_dump(mode="json") | {"contact": contact}
    body = jsontext.encode({"type": event.type, "timestamp": data["at"], "data": data})
    secret = registry.keys.open(webhook.sealed_secret, secret_place(webhook.id)).decode()
    headers = signature_headers(secret, f"event_{event.revision}", registry.clock.now(), body)
    headers["Content-Type"] = "application/json"
    return await trouble_with(registry.outbound.send("POST", webhook.url, headers, body), TIMEOUT_SECONDS)
