"""Puts off small writes to a socket until the event loop's next turn."""

import asyncio
from collections.abc import Iterable
from typing import Any, cast

_MAX_BYTES = 16 * 1024


class _BufferedTransport:
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._unsent = b""
        # Every request uses these, and `__getattr__` is slow.
        self.is_closing, self.resume_reading = transport.is_closing, transport.resume_reading

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent += data
        if len(self._unsent) > _MAX_BYTES:
            self._flush()

    def writelines(self, parts: Iterable[bytes]) -> None:
        self.write(b"".join(parts))

    def get_write_buffer_size(self) -> int:
        return len(self._unsent) + self._transport.get_write_buffer_size()

    def write_eof(self) -> None:
        self._flush()
        self._transport.write_eof()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, b""
        if unsent and not self.is_closing():
            self._transport.write(unsent)


def buffered(transport: asyncio.Transport) -> asyncio.Transport:
    """Wrap a transport, unless it is wrapped already.

    A head and its body then take one system call. And the system calls of concurrent requests run back to
    back, which costs less than when each interrupts the interpreter's work.
    """
    if isinstance(transport, _BufferedTransport):
        return transport
    return cast(asyncio.Transport, _BufferedTransport(transport))
