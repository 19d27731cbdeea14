"""For a request whose reply's body does not matter: a probe, or a webhook's delivery."""

import asyncio
from collections.abc import Awaitable
from typing import NamedTuple

from skill_registry_server.outbound.client import LocalError, OutboundError, Reply


class SendResult(NamedTuple):
    error: str | None
    """What went wrong, if anything, in words that may be stored."""
    reply: Reply | None = None
    is_local: bool = False
    """The trouble was this machine's, and says nothing of the other end."""


async def try_sending(sending: Awaitable[Reply], seconds: float) -> SendResult:
    try:
        async with asyncio.timeout(seconds):
            reply = await sending
    except OutboundError as error:
        return SendResult(str(error), is_local=isinstance(error, LocalError))
    except TimeoutError:
        return SendResult(f"no reply within {seconds} s")
    return SendResult(None if 200 <= reply.status < 300 else f"status {reply.status}", reply)
