"""When servers are checked: on a schedule, when a version goes live, and when a server says that its list changed."""

import asyncio
import time
from contextlib import suppress

from skill_registry_server.core.background import log_failures
from skill_registry_server.drift.check import check_server
from skill_registry_server.drift.servers import NoToolList, ToolServer, tool_servers
from skill_registry_server.registry import Registry

TICK_SECONDS = 1
"""How often the catalog is looked at, and the shortest pause between two checks of a server."""
_TURN_SECONDS = 3600
"""The watching worker then starts over, which replaces streams that have died silently."""
_STEADY_SECONDS = 10


class DriftMonitor:
    """Each worker has one, since any of them may hear of a change during a call. One at a time runs `watch_servers`."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._interval = registry.settings.drift_seconds
        self._known: tuple[int, dict[object, ToolServer]] = (-1, {})
        self._due: dict[object, bool] = {}
        """The servers that are being checked, and whether another check has been asked for since."""

    def _servers(self) -> dict[object, ToolServer]:
        catalog = self._registry.catalog
        if self._known[0] != catalog.changes:
            self._known = catalog.changes, tool_servers(self._registry.invoker.mcp, catalog.skills)
        return self._known[1]

    def check_soon(self, key: object) -> None:
        """Check the server with this destination. Requests that come during a check share the next one."""
        if key not in self._due:
            self._registry.tasks.spawn_daemon(self._check_while_due(key))
        self._due[key] = True

    async def _check_while_due(self, key: object) -> None:
        while self._due[key]:
            self._due[key] = False
            with log_failures("drift"), suppress(NoToolList):
                if server := self._servers().get(key):
                    await check_server(self._registry, server)
            await asyncio.sleep(TICK_SECONDS)
        del self._due[key]

    async def watch_servers(self) -> None:
        """Keep a watcher for each server, and start it again when the server's live versions change."""
        watchers: dict[object, tuple[ToolServer, asyncio.Task[None]]] = {}
        ends = time.monotonic() + _TURN_SECONDS
        try:
            while (servers := self._servers()) and time.monotonic() < ends:
                for key, (watched, task) in list(watchers.items()):
                    if key not in servers or servers[key].releases != watched.releases:
                        task.cancel()
                        del watchers[key]
                for key in servers.keys() - watchers.keys():
                    watchers[key] = (
                        servers[key],
                        self._registry.tasks.spawn_daemon(self._watch(key, servers[key])),
                    )
                await asyncio.sleep(TICK_SECONDS)
        finally:
            for _, task in watchers.values():
                task.cancel()

    async def _watch(self, key: object, server: ToolServer) -> None:
        with log_failures("drift"):
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen(key, server))
                while True:
                    self.check_soon(key)
                    await asyncio.sleep(self._interval)

    async def _listen(self, key: object, server: ToolServer) -> None:
        """Listen for ever, ever more rarely while the server refuses."""
        pause: float = TICK_SECONDS
        while True:
            started = time.monotonic()
            with log_failures("drift"), suppress(NoToolList):
                await server.listen(lambda: self.check_soon(key))
            was_steady = time.monotonic() - started > _STEADY_SECONDS
            pause = TICK_SECONDS if was_steady else min(pause * 2, self._interval * 10)
            await asyncio.sleep(pause)
