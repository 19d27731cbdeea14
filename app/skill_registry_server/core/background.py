"""Tasks that outlive a request."""

import asyncio
import contextvars
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import structlog

from skill_registry_server.core.errors import Unavailable

log = structlog.get_logger()
Result = TypeVar("Result")


@contextmanager
def log_failures(task: str) -> Iterator[None]:
    """Log an exception instead of raising it, for work that nobody waits for."""
    try:
        yield
    except Unavailable:
        log.debug("skipped while the database is unavailable", task=task)
    except Exception:
        log.exception("background task failed", task=task)


async def finish(cleanup: Coroutine[Any, Any, None]) -> None:
    """Run a clean-up to its end, even if this task is cancelled meanwhile."""
    task = asyncio.create_task(cleanup)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


class Tasks:
    """Holds the process's background tasks, and ends them at shutdown."""

    def __init__(self) -> None:
        self._awaited: set[asyncio.Task[Any]] = set()
        self._daemons: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        """Start work that shutdown waits for."""
        task = asyncio.create_task(work)
        self._awaited.add(task)
        task.add_done_callback(self._awaited.discard)
        return task

    def spawn_daemon(self, loop: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        """Start work that shutdown cancels."""
        task = asyncio.create_task(loop, context=contextvars.Context())
        self._daemons.add(task)
        task.add_done_callback(self._daemons.discard)
        return task

    async def close(self) -> None:
        while self._awaited:
            await asyncio.wait(self._awaited)
        # A library may swallow one cancellation while it cleans up.
        while self._daemons:
            for task in self._daemons:
                task.cancel()
            await asyncio.wait(self._daemons, timeout=0.2)
