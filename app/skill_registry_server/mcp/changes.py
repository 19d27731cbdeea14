"""Tells a client when its own lists change, and nothing about anyone else's."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

from mcp.server import subscriptions
from mcp.server.context import ServerRequestContext
from mcp_types import SubscriptionsListenRequestParams, SubscriptionsListenResult

from skill_registry_server.catalog.list_body import GAP, Entries, ListBody
from skill_registry_server.catalog.offers import Offer
from skill_registry_server.catalog.views import View
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.downloads.folders import offered_instructions
from skill_registry_server.invoke.executors.mcp.input import CAPABILITIES
from skill_registry_server.mcp import instructions, tools
from skill_registry_server.mcp.context import McpRequestContext
from skill_registry_server.mcp.response_stream import event

PING_SECONDS = 15


class ListDigests(NamedTuple):
    """Short digests of what a client would list."""

    tools: str
    instructions: str

    @classmethod
    async def of(cls, ctx: McpRequestContext, view: View) -> Self:
        sources = await ListBody.of(view, bytes(GAP), Entries(_instructions(ctx, view), _source_hash))
        return cls((await tools.tool_list(ctx, view)).digest[-16:], sources.digest[-16:])


def _instructions(ctx: McpRequestContext, view: View) -> View:
    return offered_instructions(ctx.selection.matching(view))


def _source_hash(offer: Offer) -> bytes:
    return offer.access.release.source_hash.encode()


async def session_id(ctx: McpRequestContext, capabilities: frozenset[str]) -> str:
    """Make a session id, since some older clients listen only if they are given one.

    It names no state here. It holds the client's capabilities, as bits, and the lists as they were, so that any
    replica can tell what the client can answer and what it has missed.
    """
    bits = "".join("01"[name in capabilities] for name in CAPABILITIES)
    return ".".join([f"{secrets.token_hex(16)}-{bits}", *await ListDigests.of(ctx, await ctx.view_in_turn())])


def session_capabilities(session_id: str) -> frozenset[str]:
    bits = session_id.partition(".")[0].partition("-")[2]
    return frozenset(name for name, bit in zip(CAPABILITIES, bits, strict=False) if bit == "1")


async def _watch(
    ctx: McpRequestContext, seconds: float | None = None
) -> AsyncIterator[tuple[View, ListDigests]]:
    """Yield now, on each change of the view and every `seconds`, until the token ends or the worker stops."""
    seen = None
    with suppress(RegistryError):
        while not ctx.registry.draining:
            await ctx.registry.catalog.turns.take()
            ctx = ctx.refreshed()
            view = await ctx.view_in_turn()
            if not seen or seen[0] != view:
                seen = view, await ListDigests.of(ctx, view)
            yield seen
            await ctx.registry.watchers.wait(ctx.principal, ctx.context, view, seconds)


async def events(ctx: McpRequestContext) -> AsyncIterator[bytes]:
    """The GET stream of the revisions before 2026-07-28."""
    _, *digests = ctx.headers.get("mcp-session-id", "").split(".")
    notified = ListDigests(*digests) if len(digests) == len(ListDigests._fields) else None
    next_ping = 0.0
    async for _, now in _watch(ctx, PING_SECONDS):
        notified = notified or now
        kinds = ["tools"] if now.tools != notified.tools else []
        kinds += ["resources", "prompts"] if now.instructions != notified.instructions else []
        notified = now
        for kind in kinds:
            yield event({"method": f"notifications/{kind}/list_changed"})
        if time.monotonic() >= next_ping:
            next_ping = time.monotonic() + PING_SECONDS / 2
            yield b": ping\n\n"


async def listen(
    ctx: McpRequestContext,
    context: ServerRequestContext[Any, Any],
    params: SubscriptionsListenRequestParams,
) -> SubscriptionsListenResult:
    """Serve `subscriptions/listen`, which replaces the GET stream from 2026-07-28 on."""
    bus = subscriptions.InMemorySubscriptionBus()
    handler = subscriptions.ListenHandler(bus)
    uris = {uri: instructions.split_uri(uri)[0] for uri in params.notifications.resource_subscriptions or ()}

    def release(view: View, key: str) -> object:
        access = _instructions(ctx, view).get(key)
        return access and access.release

    async def publish(old: View, notified: ListDigests) -> None:
        async for view, now in _watch(ctx):
            if now.tools != notified.tools:
                await bus.publish(subscriptions.ToolsListChanged())
            if now.instructions != notified.instructions:
                await bus.publish(subscriptions.ResourcesListChanged())
                await bus.publish(subscriptions.PromptsListChanged())
                for uri, key in uris.items():
                    if release(old, key) is not release(view, key):
                        await bus.publish(subscriptions.ResourceUpdated(uri))
            old, notified = view, now

    view = await ctx.view_in_turn()
    publishing = asyncio.create_task(publish(view, await ListDigests.of(ctx, view)))
    del view  # It would keep an outdated table alive.
    publishing.add_done_callback(lambda _: handler.close())
    try:
        return await handler(context, params)
    finally:
        publishing.cancel()
