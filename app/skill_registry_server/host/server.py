"""The host's HTTP side: every POST is a call, and every response is an envelope."""

import asyncio
import signal
import socket
from collections.abc import Awaitable, Callable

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


async def serve(
    listener: socket.socket, handle: Handler, pool: RunnerPool, ready: Callable[[], None]
) -> None:
    """Serve until SIGINT or SIGTERM, then let the calls in progress finish."""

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

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.add_routes([web.get("/healthz", health), web.post("/{path:.*}", call)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=_DRAIN_SECONDS, max_field_size=MIB)
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    raise_descriptor_limit()
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=LISTEN_BACKLOG).start()
        ready()
        await stopping.wait()
    finally:
        await runner.cleanup()
        pool.close()
