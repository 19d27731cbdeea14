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

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.mcp import instructions, tools
from skill_registry_server.mcp.context import McpRequestContext

# Time alone can change a list or end a token, and nothing announces that the worker is stopping.
POLL_SECONDS = 1
PING_SECONDS = 15


class ListDigests(NamedTuple):
    """Short digests of what a client would list."""

    tools: str
    instructions: str

    @classmethod
    def of(cls, ctx: McpRequestContext) -> Self:
        def digest() -> str:
            return jsontext.digest([release.source_hash for release in instructions.offered(ctx).values()])

        of_instructions = ctx.view().cached(("instructions digest", ctx.selection), digest)
        return cls(tools.tool_list(ctx).digest[-16:], of_instructions[-16:])


def session_id(ctx: McpRequestContext) -> str:
    """Make a session id, since some older clients listen only if they are given one.

    It names no state here. It holds the lists as they were, so that any replica can tell what a client has missed.
    """
    return ".".join([secrets.token_hex(16), *ListDigests.of(ctx)])


async def _poll(ctx: McpRequestContext) -> AsyncIterator[McpRequestContext]:
    """Yield whenever something may have changed, until the token ends or the worker stops."""
    with suppress(RegistryError):
        while not ctx.registry.draining:
            yield ctx.refreshed()
            await ctx.registry.catalog.next_change(POLL_SECONDS)


async def events(ctx: McpRequestContext) -> AsyncIterator[bytes]:
    """The GET stream of the revisions before 2026-07-28."""
    _, *digests = ctx.headers.get("mcp-session-id", "").split(".")
    notified = ListDigests(*digests) if len(digests) == len(ListDigests._fields) else ListDigests.of(ctx)
    next_ping = 0.0
    async for current in _poll(ctx):
        now = ListDigests.of(current)
        kinds = ["tools"] if now.tools != notified.tools else []
        kinds += ["resources", "prompts"] if now.instructions != notified.instructions else []
        notified = now
        for kind in kinds:
            notification = {"jsonrpc": "2.0", "method": f"notifications/{kind}/list_changed"}
            yield b"event: message\ndata: " + jsontext.encode(notification) + b"\n\n"
        if time.monotonic() > next_ping:
            next_ping = time.monotonic() + PING_SECONDS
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

    async def publish(notified: ListDigests, releases: dict[str, Any]) -> None:
        async for current in _poll(ctx):
            before, notified = notified, ListDigests.of(current)
            if notified.tools != before.tools:
                await bus.publish(subscriptions.ToolsListChanged())
            if notified.instructions != before.instructions:
                old, releases = releases, instructions.offered(current)
                await bus.publish(subscriptions.ResourcesListChanged())
                await bus.publish(subscriptions.PromptsListChanged())
                for uri, key in uris.items():
                    if old.get(key) is not releases.get(key):
                        await bus.publish(subscriptions.ResourceUpdated(uri))

    publishing = asyncio.create_task(publish(ListDigests.of(ctx), instructions.offered(ctx)))
    publishing.add_done_callback(lambda _: handler.close())
    try:
        return await handler(context, params)
    finally:
        publishing.cancel()
