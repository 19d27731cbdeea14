"""For a request whose reply's body does not matter: a probe, or a webhook's delivery."""

import asyncio
from collections.abc import Awaitable
from typing import NamedTuple

from skill_registry_server.outbound.client import LocalError, OutboundError, Reply


class Outcome(NamedTuple):
    error: str | None
    """What went wrong, if anything, in words that may be stored."""
    reply: Reply | None = None
    is_local: bool = False
    """The trouble was this machine's, and says nothing of the other end."""


async def outcome_of(sending: Awaitable[Reply], seconds: float) -> Outcome:
    try:
        async with asyncio.timeout(seconds):
            reply = await sending
    except OutboundError as error:
        return Outcome(str(error), is_local=isinstance(error, LocalError))
    except TimeoutError:
        return Outcome(f"no reply within {seconds} s")
    return Outcome(None if 200 <= reply.status < 300 else f"status {reply.status}", reply)
