from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from skill_registry_server.api.routing import make_router
from skill_registry_server.db.paging import Page
from skill_registry_server.events import delivery_queue, webhooks
from skill_registry_server.events.delivery_queue import (
    Delivery,
    DeliveryFilter,
    ResendRequest,
    ResendResponse,
)
from skill_registry_server.events.webhooks import CreatedWebhook, NewWebhook, WebhookRecord
from skill_registry_server.health import status as health
from skill_registry_server.health.metrics import scrape
from skill_registry_server.health.status import ProbeRecord, ServiceHealth
from skill_registry_server.web.requests import Actor, Reg

router = make_router("Operations", prefix="")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(registry: Reg, actor: Actor) -> Response:
    """For Prometheus, which needs a token with the role `monitor`."""
    return Response(scrape(registry.catalog, registry.follower, actor), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/health/probes")
async def list_probes(registry: Reg, actor: Actor) -> Page[ProbeRecord]:
    return await health.list_probes(registry.db, registry.catalog.skills, actor)


@router.get("/v1/health/services")
async def service_health(registry: Reg, actor: Actor) -> Page[ServiceHealth]:
    """Health by the services that skills depend on."""
    return health.service_health(registry.catalog.skills, actor)


@router.post("/v1/webhooks", status_code=201)
async def subscribe(registry: Reg, actor: Actor, body: NewWebhook) -> CreatedWebhook:
    return await webhooks.subscribe(registry.db, registry.keys, actor, body)


@router.get("/v1/webhooks")
async def list_webhooks(registry: Reg, actor: Actor) -> Page[WebhookRecord]:
    return await webhooks.list_webhooks(registry.db, actor)


@router.delete("/v1/webhooks/{webhook_id}")
async def unsubscribe(registry: Reg, actor: Actor, webhook_id: str) -> WebhookRecord:
    return await webhooks.unsubscribe(registry.db, actor, webhook_id)


@router.post("/v1/webhooks/{webhook_id}/enable")
async def enable_webhook(registry: Reg, actor: Actor, webhook_id: str) -> WebhookRecord:
    """Resume a disabled webhook. It also gets the events that it missed."""
    return await webhooks.enable(registry.db, actor, webhook_id)


@router.get("/v1/webhooks/{webhook_id}/deliveries")
async def list_deliveries(
    registry: Reg, actor: Actor, webhook_id: str, wanted: Annotated[DeliveryFilter, Query()]
) -> Page[Delivery]:
    """The events that the webhook has not accepted yet, oldest first."""
    return await delivery_queue.list_deliveries(registry.db, actor, webhook_id, wanted)


@router.post("/v1/webhooks/{webhook_id}/resend")
async def resend_deliveries(
    registry: Reg, actor: Actor, webhook_id: str, body: ResendRequest
) -> ResendResponse:
    """Send undelivered events again now."""
    return await delivery_queue.resend(registry.db, actor, webhook_id, body)
