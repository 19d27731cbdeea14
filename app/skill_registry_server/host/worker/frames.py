"""The messages between the host and its workers: length-prefixed JSON."""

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
    kind, text = type(error).__name__, str(error)[:_MAX_MESSAGE].encode(errors="replace").decode()
    if isinstance(error, SkillError):
        return {"failure": {"code": "refused", "message": text}}
    if isinstance(error, MemoryError):
        return {"failure": {"code": "memory_limit", "message": "The skill ran out of memory."}}
    traceback.print_exception(error, file=sys.stderr)
    return {
        "failure": {"code": "exception", "message": f"The skill raised {kind}.", "detail": f"{kind}: {text}"}
    }
