"""The host's HTTP side. For Python skills, every POST is a call, and every response is an envelope."""

import asyncio
import signal
import socket
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from aiohttp import web

from skill_registry import terminal
from skill_registry_server.core import jsontext
from skill_registry_server.core.descriptors import LISTEN_BACKLOG, raise_descriptor_limit
from skill_registry_server.core.settings import MIB
from skill_registry_server.host.outcomes import CallFailed, CallOutcome
from skill_registry_server.host.pool import RunnerPool

MAX_BODY_BYTES = 32 * MIB
_DRAIN_SECONDS = 30

Handler = Callable[[web.BaseRequest, bytes], Awaitable[CallOutcome]]


async def serve_functions(
    listener: socket.socket, handle: Handler, pool: RunnerPool, ready: Callable[[], None]
) -> None:
    async def call(request: web.Request) -> web.Response:
        try:
            outcome = await handle(request, await request.read())
        except web.HTTPRequestEntityTooLarge:
            outcome = CallOutcome("too_large", f"The arguments are larger than {MAX_BODY_BYTES // MIB} MiB.")
        except CallFailed as failed:
            outcome = failed.outcome
        if outcome.code not in ("ok", "refused"):
            call_ids = [
                request.headers.get(f"Skill-{name}", "-") for name in ("Id", "Version", "Invocation-Id")
            ]
            terminal.warn(" ".join([*call_ids, *str(outcome).split()]))
        return web.Response(
            body=jsontext.encode(outcome.envelope()),
            status=outcome.http_status,
            content_type="application/json",
        )

    async def prepare() -> None:
        ready()

    try:
        await serve(listener, [web.post("/{path:.*}", call)], prepare)
    finally:
        pool.close()


async def serve(
    listener: socket.socket,
    routes: Sequence[web.RouteDef],
    prepare: Callable[[], Coroutine[Any, Any, None]],
    *,
    on_shutdown: Sequence[Callable[[web.Application], Awaitable[None]]] = (),
    cancel_on_disconnect: bool = False,
) -> None:
    """Serve until SIGINT or SIGTERM, then let the calls in progress finish. It is healthy once prepared."""

    async def health(_: web.Request) -> web.Response:
        if not preparing.done():
            return web.json_response({"status": "starting"}, status=503)
        return web.json_response({"status": "ok"})

    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.add_routes([web.get("/healthz", health), *routes])
    application.on_shutdown.extend(on_shutdown)
    runner = web.AppRunner(
        application,
        access_log=None,
        shutdown_timeout=_DRAIN_SECONDS,
        max_field_size=MIB,
        handler_cancellation=cancel_on_disconnect,
    )
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    raise_descriptor_limit()
    await runner.setup()
    preparing, stopped = asyncio.create_task(prepare()), asyncio.create_task(stopping.wait())
    try:
        await web.SockSite(runner, listener, backlog=LISTEN_BACKLOG).start()
        await asyncio.wait([preparing, stopped], return_when=asyncio.FIRST_COMPLETED)
        if preparing.done():
            preparing.result()
        await stopped
    finally:
        preparing.cancel()
        await runner.cleanup()
