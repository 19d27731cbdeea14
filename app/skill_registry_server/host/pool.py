"""The versions that are warm, and the limit on calls that run at once."""

import asyncio
import time
from collections import OrderedDict

from skill_registry_server.host.environment import ProcessLimits
from skill_registry_server.host.outcomes import CallOutcome
from skill_registry_server.host.runner import Code, Runner

MAX_WARM = 32


class RunnerPool:
    def __init__(self, limits: ProcessLimits, max_calls: int) -> None:
        self._limits = limits
        self._semaphore = asyncio.Semaphore(max_calls)
        self._runners: OrderedDict[str, Runner] = OrderedDict()

    def code(self, source_hash: str) -> Code | None:
        runner = self._runners.get(source_hash)
        return runner.code if runner else None

    async def call(self, source_hash: str, code: Code, arguments: bytes, context: bytes) -> CallOutcome:
        """Run a call. Waiting counts against its time limit, so nothing starts after the registry has given up."""
        arrived = time.monotonic()
        try:
            async with asyncio.timeout(code.seconds / 2):
                await self._semaphore.acquire()
        except TimeoutError:
            return CallOutcome("unavailable", "The host is running all the calls that it may. Nothing ran.")
        try:
            return await self._runner(source_hash, code).call(arguments, context, time.monotonic() - arrived)
        finally:
            self._semaphore.release()

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()

    def _runner(self, source_hash: str, code: Code) -> Runner:
        if source_hash not in self._runners:
            idle = [key for key, runner in self._runners.items() if not runner.calls]
            for key in idle[: max(0, len(self._runners) + 1 - MAX_WARM)]:
                self._runners.pop(key).close()
            self._runners[source_hash] = Runner(code, self._limits)
        self._runners.move_to_end(source_hash)
        return self._runners[source_hash]
