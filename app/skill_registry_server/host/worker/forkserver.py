"""Imports one skill once, then forks a process for each call.

A call brings two sockets. Its process talks on the first. This one keeps the second, the lifeline: when
the host closes it the call is killed, and when the call ends its exit code is sent there. So only the
parent ever signals a process, and no recycled id can be hit.
"""

import ctypes
import gc
import json
import math
import os
import resource
import selectors
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pydantic_core import to_json

from skill_registry_server.host.worker import frames, loading
from skill_registry_server.host.worker.calling import FunctionCaller

_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522


class ForkServer:
    def __init__(self, control: socket.socket, caller: FunctionCaller, scratch: str, seconds: float) -> None:
        self.control, self.caller, self.scratch, self.seconds = control, caller, scratch, seconds
        self.calls: dict[int, tuple[socket.socket, str]] = {}
        self.selector = selectors.PollSelector()
        self.exits, self.exits_writer = socket.socketpair()

    def serve(self) -> None:
        self.exits_writer.setblocking(False)
        signal.set_wakeup_fd(self.exits_writer.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.selector.register(self.control, selectors.EVENT_READ)
        self.selector.register(self.exits, selectors.EVENT_READ)
        while True:
            ready = {key.fileobj: key.data for key, _ in self.selector.select()}
            for lifeline, pid in ready.items():
                if pid:
                    self.selector.unregister(lifeline)
                    _kill(pid)
            if self.exits in ready:
                self.exits.recv(4096)
                self._reap()
            if self.control in ready:
                if not (descriptors := socket.recv_fds(self.control, 1, 2)[1]):
                    break
                self._start(*(socket.socket(fileno=each) for each in descriptors))
        for pid in self.calls:
            _kill(pid)

    def _start(self, channel: socket.socket, lifeline: socket.socket) -> None:
        folder = tempfile.mkdtemp(prefix="call-", dir=self.scratch)
        if (pid := os.fork()) == 0:
            lifeline.close()
            self._run(channel, folder)
        with suppress(OSError):
            os.setpgid(pid, pid)
        channel.close()
        self.calls[pid] = lifeline, folder
        self.selector.register(lifeline, selectors.EVENT_READ, pid)

    def _reap(self) -> None:
        for pid in list(self.calls):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            _kill(pid)
            lifeline, folder = self.calls.pop(pid)
            with suppress(KeyError):
                self.selector.unregister(lifeline)
            with lifeline, suppress(OSError):
                lifeline.send(b"%d" % os.waitstatus_to_exitcode(status))
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, channel: socket.socket, folder: str) -> NoReturn:
        try:
            self._isolate(folder)
            channel.set_inheritable(False)
            channel.setblocking(True)
            try:
                reply = self.caller.call_json(frames.receive(channel))
            except BaseException as error:
                reply = to_json(frames.failure(error))
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()
            channel.sendall(frames.framed(reply))
        finally:
            os._exit(0)

    def _isolate(self, folder: str) -> None:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # Ends the call even if the host and the fork server are both gone.
        signal.alarm(math.ceil(self.seconds) + 1)
        for each in (self.control, self.exits, self.exits_writer, *(call[0] for call in self.calls.values())):
            each.close()
        os.chdir(folder)
        os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = folder
        # Python reseeds its own generator after a fork. NumPy would give every call the same numbers.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()


def _kill(pid: int) -> None:
    """Kill the call's process, and those that it started."""
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)


def _drop_privileges() -> None:
    """Drop root's capabilities, which let a skill read the host's memory and write its read-only files."""
    libc = ctypes.CDLL(None, use_errno=True)
    header, nothing = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.capset(header, nothing):
        raise OSError(ctypes.get_errno(), "could not drop privileges")


def main() -> None:
    control = socket.socket(fileno=int(sys.argv.pop()))
    control.set_inheritable(False)
    config, scratch = json.loads(frames.receive(control)), str(Path.cwd())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (config["memory_bytes"], config["memory_bytes"]))
        _drop_privileges()
    try:
        module = loading.import_script(Path(config["folder"]), config["script"])
        caller = FunctionCaller(loading.find_target(module, config["method"]), config["declared"])
    except BaseException as error:
        control.sendall(frames.framed(to_json(frames.failure(error))))
        return
    control.sendall(frames.framed(to_json({"is_decorated": caller.is_decorated})))
    gc.freeze()
    ForkServer(control, caller, scratch, config["seconds"]).serve()


if __name__ == "__main__":
    main()
    # Threads that the skill started on import must not keep this process alive.
    os._exit(0)
