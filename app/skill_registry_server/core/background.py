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
def logged(task: str) -> Iterator[None]:
    """Logs a failure and goes on, for work that nobody waits for."""
    try:
        yield
    except Unavailable:
        log.debug("skipped while the database is away", task=task)
    except Exception:
        log.exception("background task failed", task=task)


class Tasks:
    def __init__(self) -> None:
        self._finite: set[asyncio.Task[Any]] = set()
        self._endless: set[asyncio.Task[Any]] = set()

    def finish(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        """Starts work that shutdown waits for."""
        task = asyncio.create_task(work)
        self._finite.add(task)
        task.add_done_callback(self._finite.discard)
        return task

    def keep(self, loop: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        """Starts work that shutdown cancels."""
        task = asyncio.create_task(loop, context=contextvars.Context())
        self._endless.add(task)
        task.add_done_callback(self._endless.discard)
        return task

    async def close(self) -> None:
        while self._finite:
            await asyncio.wait(self._finite)
        # A library may swallow one cancellation while it cleans up.
        while self._endless:
            for task in self._endless:
                task.cancel()
            await asyncio.wait(self._endless, timeout=0.2)
