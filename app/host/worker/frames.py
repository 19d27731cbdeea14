"""What the host and its workers say to each other: JSON, after its length."""

import socket
import struct
import sys
import traceback
from typing import Any

from skill_registry.authoring import SkillError

LENGTH = struct.Struct("!Q")
_MAX_MESSAGE = 2000


def framed(content: bytes) -> bytes:
    return LENGTH.pack(len(content)) + content


def receive(channel: socket.socket) -> bytes:
    (length,) = LENGTH.unpack(channel.recv(LENGTH.size, socket.MSG_WAITALL))
    return channel.recv(length, socket.MSG_WAITALL)


def failure(error: BaseException) -> dict[str, Any]:
    """What the caller may know of an exception. The traceback goes to the host's log alone."""
    if isinstance(error, SkillError):
        code, message = "refused", str(error)
    elif isinstance(error, MemoryError):
        code, message = "memory_limit", "The skill needed more memory than the host allows."
    else:
        traceback.print_exception(error, file=sys.stderr)
        code, message = "exception", f"{type(error).__name__}: {error}"
    return {"failure": {"code": code, "message": message[:_MAX_MESSAGE].encode(errors="replace").decode()}}
