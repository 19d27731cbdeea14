"""Runs the host of stdio servers, from their first start to the end of their last process."""

import asyncio
import socket
from collections.abc import Callable, Sequence

from aiohttp import web

from skill_registry.errors import RegistryError
from skill_registry_server.host.server import serve
from skill_registry_server.host.signatures import Verifier
from skill_registry_server.host.stdio.config import StdioServer
from skill_registry_server.host.stdio.endpoint import Endpoint
from skill_registry_server.host.stdio.pipes import reaping
from skill_registry_server.host.stdio.pool import ProcessPool
from skill_registry_server.host.stdio.process import ProcessEnded

_SWEEP_SECONDS = 1


async def serve_stdio(
    listener: socket.socket,
    servers: Sequence[StdioServer],
    verifier: Verifier,
    limit: int,
    idle_seconds: float,
    ready: Callable[[list[StdioServer]], None],
) -> None:
    """Serve until a signal. `ready` gets the servers that could be started, in a thread."""

    async def starts(server: StdioServer) -> bool:
        """Start it once, so that no call waits for a download, and a broken server shows at once."""
        async with trials:
            process = await pool.acquire(server, "")
            try:
                await process.greeting()
            except ProcessEnded:
                return False
            process.stop()
            return True

    async def prepare() -> None:
        started = await asyncio.gather(*map(starts, servers))
        if not any(started):
            raise RegistryError("No server could be started.")
        await asyncio.to_thread(ready, [each for each, ok in zip(servers, started, strict=True) if ok])

    async def sweep() -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            pool.stop_idle()

    async def end_streams(_: web.Application) -> None:
        for listeners in pool.listeners.values():
            for outbox in listeners:
                outbox.put_nowait(None)

    trials = asyncio.Semaphore(limit)
    with reaping() as to_reaper:
        pool = ProcessPool(limit, idle_seconds, to_reaper)
        handle = Endpoint(servers, pool, verifier).handle
        routes = [web.route(method, "/{path:.*}", handle) for method in ("POST", "GET", "DELETE")]
        sweeping = asyncio.create_task(sweep())
        try:
            await serve(listener, routes, prepare, on_shutdown=[end_streams], cancel_on_disconnect=True)
        finally:
            sweeping.cancel()
            await pool.close()
