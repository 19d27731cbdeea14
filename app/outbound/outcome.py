"""For a request whose reply matters only by its status: a probe, or a webhook's delivery."""

import asyncio
from collections.abc import Awaitable

from app.outbound.client import OutboundError, Reply


async def trouble_with(sending: Awaitable[Reply], seconds: float) -> str | None:
    """What went wrong, if anything, in words that may be stored."""
    try:
        async with asyncio.timeout(seconds):
            reply = await sending
    except OutboundError as error:
        return str(error)
    except TimeoutError:
        return f"no reply within {seconds} s"
    return None if 200 <= reply.status < 300 else f"status {reply.status}"
