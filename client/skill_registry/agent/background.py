"""Waits for and cancels background calls."""

import math
import time

import httpx

from skill_registry.agent.answers import local_error, read_answer
from skill_registry.agent.models import Answer
from skill_registry.connection import route
from skill_registry.errors import Unreachable
from skill_registry.transport import Operation, RegistryTransport

POLL_SECONDS = 30
OUTAGE_SECONDS = 60
"""How long the registry may be away before a wait gives up."""
_RETRY_SECONDS = 0.5


def wait(transport: RegistryTransport, call: Answer | str, timeout: float | None) -> Operation[Answer]:
    if isinstance(call, Answer) and call.code != "accepted":
        return call
    deadline, last_heard = time.monotonic() + (math.inf if timeout is None else timeout), time.monotonic()
    while True:
        seconds = round(max(min(deadline - time.monotonic(), POLL_SECONDS), 0), 3)
        request = transport.build("GET", _path(call), params={"wait": seconds}, wait=seconds)
        answer, now = (yield from _send(request)), time.monotonic()
        # Only the call's own answers have a receipt.
        if answer.receipt or 0 < answer.status < 500:
            last_heard = now
            if answer.code != "accepted":
                return answer
        if now >= deadline or now - last_heard > OUTAGE_SECONDS:
            return answer
        yield min(_RETRY_SECONDS, deadline - now)


def cancel(transport: RegistryTransport, call: Answer | str) -> Operation[Answer]:
    if isinstance(call, Answer) and call.code != "accepted":
        return call
    return (yield from _send(transport.build("POST", f"{_path(call)}/cancel", wait=POLL_SECONDS)))


def _path(call: Answer | str) -> str:
    return route("invocations", call.invocation_id if isinstance(call, Answer) else call)


def _send(request: httpx.Request) -> Operation[Answer]:
    try:
        return read_answer((yield request), None)
    except (httpx.RequestError, Unreachable) as error:
        message = (
            f"The registry did not answer ({error!r}). The call goes on: ask again, and do not repeat it."
        )
        return local_error("registry_unreachable", message)
