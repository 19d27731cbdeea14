"""Lets one piece of logic serve both clients.

An operation is a generator. It yields what it needs done, a request to send or seconds to sleep, and is
resumed with the response, or with the transport's error thrown in.
"""

import asyncio
import time
from collections.abc import Generator
from typing import Any, TypeVar

import httpx

T = TypeVar("T")
Steps = Generator[httpx.Request | float, Any, T]


def run(steps: Steps[T], http: httpx.Client) -> T:
    outcome: Any = None
    while True:
        try:
            step = steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        try:
            if isinstance(step, httpx.Request):
                outcome = http.send(step)
            else:
                outcome = None
                time.sleep(step)
        except httpx.RequestError as error:
            outcome = error


async def run_async(steps: Steps[T], http: httpx.AsyncClient) -> T:
    outcome: Any = None
    while True:
        try:
            step = steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        try:
            outcome = await (http.send(step) if isinstance(step, httpx.Request) else asyncio.sleep(step))
        except httpx.RequestError as error:
            outcome = error
