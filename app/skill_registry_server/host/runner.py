"""One version's code, kept warm in a fork server, and the host's side of each call to it."""

import asyncio
import base64
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.core.settings import MIB
from skill_registry_server.host.environment import ProcessLimits, python_command
from skill_registry_server.host.functions import IMPORT_SECONDS
from skill_registry_server.host.outcomes import CallFailed, CallOutcome
from skill_registry_server.host.results import read_decorated_result, read_result
from skill_registry_server.host.worker.frames import LENGTH, framed
from skill_registry_server.invoke.content import file_block
from skill_registry_server.manifest.executors.base import BaseExecutor
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.validation.arguments import ArgumentChecker

MAX_RESULT_BYTES = 16 * MIB


@dataclass(frozen=True)
class Code:
    manifest: Manifest
    files: Mapping[str, bytes]

    @property
    def seconds(self) -> float:
        return (self.manifest.executor or BaseExecutor()).timeout_seconds


class Runner:
    def __init__(self, code: Code, limits: ProcessLimits) -> None:
        self.code, self.limits = code, limits
        self.calls = 0
        self._starting: asyncio.Task[_ForkServerProcess] | None = None

    async def call(self, arguments: bytes, context: bytes = b"{}", waited: float = 0) -> CallOutcome:
        """Run the skill on JSON arguments. `waited` is how much of the time limit is already used."""
        self.calls += 1
        try:
            async with asyncio.timeout(self.code.seconds - waited):
                server = await self.start()
                reply = await server.call(b"[%b,%b]" % (arguments, context))
        except TimeoutError:
            message = f"The skill was stopped at its limit of {self.code.seconds:g} s."
            return CallOutcome("time_limit", message)
        except CallFailed as failed:
            return failed.outcome
        finally:
            self.calls -= 1
        read = read_decorated_result if server.is_decorated else read_result
        content = [
            file_block(base64.b64decode(body), *type_and_name) for body, *type_and_name in reply["files"]
        ]
        return replace(read(reply["result"], self.code.manifest.output), content=content)

    async def start(self) -> "_ForkServerProcess":
        """Start the fork server, or restart it if it has died. Calls share one start."""
        task = self._starting
        if task and task.done() and (task.exception() or not task.result().is_alive):
            self.close()
        if self._starting is None:
            self._starting = asyncio.create_task(_ForkServerProcess(self.code, self.limits).start())
        # A slow import goes on after a call times out, so that the next one finds it done.
        return await asyncio.shield(self._starting)

    def close(self) -> None:
        task, self._starting = self._starting, None
        if task and not task.cancel() and not task.exception():
            task.result().close()


class _ForkServerProcess:
    def __init__(self, code: Code, limits: ProcessLimits) -> None:
        self.code, self.limits = code, limits
        self.is_decorated = False

    async def start(self) -> "_ForkServerProcess":
        self.root = Path(tempfile.mkdtemp(prefix="skill-host-"))
        scratch = self.root / "scratch"
        scratch.mkdir()
        self.control, theirs = _socket_pair()
        with theirs:
            self.process = subprocess.Popen(
                [*python_command("forkserver"), str(theirs.fileno())],
                cwd=scratch,
                env=self.limits.environment(scratch),
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            async with asyncio.timeout(IMPORT_SECONDS):
                await asyncio.to_thread(_write_read_only, self.root / "code", self.code.files)
                ready = await _exchange(self.control, jsontext.encode(self._config()))
        except BaseException as error:
            self.process.kill()
            self.close()
            if not isinstance(error, Exception):
                raise
            reason = str(error) or "its import ended Python, or took too long"
            raise CallFailed("import_failed", "The skill's code could not be loaded.", reason) from None
        self.is_decorated = ready["is_decorated"]
        return self

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    async def call(self, request: bytes) -> dict[str, Any]:
        (channel, their_channel), (lifeline, their_lifeline) = _socket_pair(), _socket_pair()
        with channel, lifeline:
            try:
                with their_channel, their_lifeline:
                    socket.send_fds(self.control, [b"."], [their_channel.fileno(), their_lifeline.fileno()])
            except OSError:
                message = "The skill's worker is busy or restarting. Nothing ran."
                raise CallFailed("unavailable", message) from None
            try:
                return await _exchange(channel, request)
            except (EOFError, ConnectionError):
                code = int(await asyncio.get_running_loop().sock_recv(lifeline, 16) or 0)
                cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
                raise CallFailed("crashed", f"The skill's process ended with no reply ({cause}).") from None

    def close(self) -> None:
        """Stop the fork server. When the control socket closes, it ends its calls and then itself."""
        self.control.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.process.kill()
        self.process.wait()
        for folder in [self.root / "code", *self.root.glob("code/**/")]:
            with suppress(OSError):
                folder.chmod(0o700)
        shutil.rmtree(self.root, ignore_errors=True)

    def _config(self) -> dict[str, Any]:
        manifest = self.code.manifest
        assert manifest.entry
        return {
            "folder": str(self.root / "code"),
            "script": manifest.entry.script,
            "method": manifest.entry.method,
            "declared": ArgumentChecker(manifest.parameters).accepted,
            "seconds": self.code.seconds,
            "memory_bytes": self.limits.memory_mib * MIB,
        }


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    return ours, theirs


def _write_read_only(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files read-only, so that no call changes, by mistake, what the next one reads."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o500)


async def _exchange(channel: socket.socket, request: bytes) -> dict[str, Any]:
    await asyncio.get_running_loop().sock_sendall(channel, framed(request))
    (length,) = LENGTH.unpack(await _read(channel, LENGTH.size))
    if length > MAX_RESULT_BYTES:
        raise CallFailed("bad_result", f"The result is larger than {MAX_RESULT_BYTES // MIB} MiB.")
    try:
        reply: dict[str, Any] = jsontext.decode(await _read(channel, length))
    except (ValueError, RecursionError):
        raise CallFailed("bad_result", "The result is not JSON. Does it hold NaN or an infinity?") from None
    if "failure" in reply:
        raise CallFailed(**reply["failure"])
    return reply


async def _read(channel: socket.socket, length: int) -> bytearray:
    content = bytearray()
    while len(content) < length:
        if not (chunk := await asyncio.get_running_loop().sock_recv(channel, length - len(content))):
            raise EOFError
        content += chunk
    return content
