"""One worker's loop over background calls: it takes on those that need it, and watches those it holds or awaits."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from skill_registry_server.core.background import log_failures
from skill_registry_server.invoke.background.resuming import resume
from skill_registry_server.invoke.background.tracker import Tracker
from skill_registry_server.invoke.pipeline import Invoker
from skill_registry_server.invoke.response import InvokeResponse

POLL_SECONDS = 0.2
CLAIM_SECONDS = 1
GRACE_SECONDS = 2
"""After an outage of the database every worker looks silent, so each gets this long to show otherwise."""
_WAKE_BATCH = 100
"""Each waiter reads its call when it wakes, so a crowd of them would take every connection."""


class BackgroundWorker:
    def __init__(self, invoker: Invoker, is_draining: Callable[[], bool]) -> None:
        self._invoker = invoker
        self._trackers = invoker.trackers
        self._store = invoker.trackers.store
        self._is_draining = is_draining
        self._waiters: dict[asyncio.Future[None], tuple[str, str]] = {}
        self._silent_since: dict[str, float] = {}
        self._claim_at = 0.0
        self._wake = asyncio.Event()

    def spawn(
        self, tracker: Tracker, call: Coroutine[Any, Any, InvokeResponse]
    ) -> asyncio.Task[InvokeResponse]:
        async def run() -> InvokeResponse:
            try:
                response = await call
                if response.code != "accepted":
                    await tracker.conclude(response, None)  # A key's first response skips the ledger.
                return response
            finally:
                # If the row is still this worker's, the loop takes it on again.
                if not tracker.has_ended:
                    self._trackers.by_id.pop(tracker.id, None)
                if tracker.is_stored and self._waiters and tracker.has_ended:
                    self._wake.set()

        return self._invoker.tasks.spawn(run())

    def wake(self) -> None:
        self._claim_at = 0
        self._wake.set()

    async def wait_for_change(self, id: str, stage: str, seconds: float) -> None:
        """Waits until the call leaves this stage. One query serves all waiters."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = id, stage
        try:
            await asyncio.wait([waiter], timeout=seconds)
        finally:
            del self._waiters[waiter]

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), POLL_SECONDS)
            self._wake.clear()
            if is_due := time.monotonic() >= self._claim_at:
                self._claim_at = time.monotonic() + CLAIM_SECONDS
            takes_calls = is_due and not (self._is_draining() or self._trackers.is_closing)
            with log_failures("background calls"):
                if takes_calls:
                    await self._claim()
                if takes_calls or self._trackers.by_id:
                    await self._sync(adopt=takes_calls)
            if self._waiters:
                with log_failures("waiting for background calls"):
                    await self._wake_waiters()

    def close(self) -> None:
        """Hands jobs over to the other workers. Calls that are in flight run to their end."""
        self._trackers.is_closing = True
        for tracker in self._trackers.by_id.values():
            tracker.interrupt("the registry is restarting.")

    async def _claim(self) -> None:
        before, self._silent_since = self._silent_since, {}
        for id, holder in await self._store.unattended():
            if holder:
                since = self._silent_since[holder] = before.get(holder, time.monotonic())
                if time.monotonic() - since < GRACE_SECONDS:
                    continue
            await self._store.claim(id, holder)

    async def _sync(self, adopt: bool) -> None:
        trackers = self._trackers.by_id
        for tracker in list(trackers.values()):
            await tracker.save()
        ended = {id for id, tracker in trackers.items() if tracker.has_ended}
        for id, cancel_requested, sealed_input in await self._store.held():
            ended.discard(id)
            if running := trackers.get(id):
                if cancel_requested:
                    running.cancel()
                if sealed_input:
                    running.receive_input(sealed_input)
            elif adopt:
                adopted = trackers[id] = Tracker(self._trackers, id, is_background=True, can_detach=False)
                adopted.is_stored = True
                self.spawn(adopted, resume(self._invoker, adopted))
        for id in ended:
            del trackers[id]

    async def _wake_waiters(self) -> None:
        waiters = dict(self._waiters)
        ids = list({id for id, _ in waiters.values()})
        stages = {} if self._is_draining() else await self._store.stages(ids)
        due = [each for each, (id, stage) in waiters.items() if stages.get(id) != stage and not each.done()]
        for waiter in due[:_WAKE_BATCH]:
            waiter.set_result(None)
