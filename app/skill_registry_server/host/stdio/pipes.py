"""A server's process, and the lines on its pipes.

The SDK's stdio transport is not used: it rounds numbers, reads a line of any length, hides the exit status, and
leaves the children of a server that exits by itself.
"""

import asyncio
import subprocess
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import IO, Any, cast

from mcp.os.posix.utilities import terminate_posix_process_tree

from skill_registry import terminal
from skill_registry_server.core.settings import MIB
from skill_registry_server.host.stdio import reaper
from skill_registry_server.host.stdio.config import StdioServer

MAX_LINE_BYTES = 64 * MIB
_EDGE_BYTES = 200
_EXIT_SECONDS = 2
_LOG_LINES, _LOG_SECONDS, _LOG_WIDTH = 50, 10, 500


@contextmanager
def reaping() -> Iterator[IO[bytes]]:
    """Start the reaper, and yield its input."""
    command = [sys.executable, "-IS", reaper.__file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, env={}, start_new_session=True) as child:
        assert child.stdin
        yield child.stdin


@asynccontextmanager
async def running(server: StdioServer, to_reaper: IO[bytes]) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a server in a process group of its own, and end the whole group afterwards."""
    child = await asyncio.create_subprocess_exec(
        *server.command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=server.cwd,
        env=server.environment,
        start_new_session=True,
    )
    assert child.stdin
    try:
        with suppress(BrokenPipeError):
            to_reaper.write(b"%d\n" % child.pid)
        yield child
    finally:
        child.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(child.wait(), _EXIT_SECONDS)
        await terminate_posix_process_tree(cast(Any, child), _EXIT_SECONDS)
        with suppress(BrokenPipeError):
            to_reaper.write(b"%d\n" % -child.pid)


async def lines(pipe: asyncio.StreamReader, limit: int) -> AsyncIterator[tuple[bytes, bool]]:
    """Each line, and whether it is whole. Of one over the limit, only the start and the end are kept."""
    line, is_whole = bytearray(), True
    while chunk := await pipe.read(MIB):
        for piece in chunk.splitlines(keepends=True):
            line += piece
            if len(line) > limit:
                del line[_EDGE_BYTES:-_EDGE_BYTES]
                is_whole = False
            if piece.endswith(b"\n"):
                yield bytes(line), is_whole
                line, is_whole = bytearray(), True
        await asyncio.sleep(0)  # A flood must not starve other calls.
    if line:
        yield bytes(line), is_whole


class ServerLog:
    """Copies what a server prints to the host's standard error. Of a flood it keeps the start and the end."""

    def __init__(self, server: StdioServer) -> None:
        self._server = server
        self._held: deque[bytes] = deque(maxlen=_LOG_LINES // 2)
        self._count, self._since = 0, time.monotonic()

    def write(self, line: bytes) -> None:
        if time.monotonic() - self._since > _LOG_SECONDS:
            self.flush()
        self._count += 1
        (self._print if self._count <= _LOG_LINES else self._held.append)(line[: 16 * _LOG_WIDTH])

    def flush(self) -> None:
        if (dropped := self._count - _LOG_LINES - len(self._held)) > 0:
            self._print(b"(%d lines left out)" % dropped)
        while self._held:
            self._print(self._held.popleft())
        self._count, self._since = 0, time.monotonic()

    def _print(self, line: bytes) -> None:
        if text := self._server.redact(line.decode(errors="replace")).rstrip():
            terminal.warn(f"[{self._server.label}] {text[:_LOG_WIDTH]}")
