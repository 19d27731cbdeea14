"""A load generator that checks every response, and costs a small part of what the servers do."""

import asyncio
import itertools
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import httptools


def request(path: str, token: str, body: Any = None, headers: dict[str, str] | None = None) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    fields = {
        "Host": "127.0.0.1",
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Content-Length": len(content),
        **(headers or {}),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\n{head}\r\n".encode() + content


@dataclass
class Work:
    """Requests to one server, and what each response must hold."""

    port: int
    pid: int
    requests: Iterator[bytes]
    is_valid: Callable[[bytes], bool]

    @classmethod
    def repeating(cls, server: Any, requests: list[bytes], marker: bytes, times: int = 1) -> "Work":
        return cls(
            server.port, server.pid, itertools.cycle(requests), lambda body: body.count(marker) == times
        )


class Figures(NamedTuple):
    rate: float
    p50_ms: float
    p99_ms: float
    cpu_ms: float
    memory_mb: float


def process_status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the command's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid: int) -> float:
    fields = process_status(pid)
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._parser = httptools.HttpResponseParser(self)
        self._response: asyncio.Future[bytes] | None = None

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._response.set_result(b"".join(self._chunks))

    def connection_lost(self, _: Exception | None) -> None:
        if self._response and not self._response.done():
            self._response.set_exception(ConnectionError("the server closed the connection"))

    async def send(self, work: Work) -> None:
        self._chunks: list[bytes] = []
        self._response = asyncio.get_running_loop().create_future()
        self.transport.write(next(work.requests))
        body = await self._response
        if not work.is_valid(body):
            raise RuntimeError(f"a wrong response: {body[:500]!r}")


async def measure(work: Work, seconds: float, connections: int = 32, rate: float | None = None) -> Figures:
    """As fast as the server responds, or at a set rate.

    At a set rate, a request that waits for a free connection is timed from when it was due, so a stall
    counts against every request that it delays.
    """
    loop = asyncio.get_running_loop()
    opened = [
        (await loop.create_connection(_Connection, "127.0.0.1", work.port))[1] for _ in range(connections)
    ]
    latencies: list[float] = []
    numbers = itertools.count()
    cpu, started = cpu_seconds(work.pid), time.perf_counter()

    async def keep_sending(connection: _Connection) -> None:
        while (sent := time.perf_counter()) < started + seconds:
            if rate and (due := started + next(numbers) / rate) > sent:
                await asyncio.sleep(due - sent)
                sent = time.perf_counter()
            elif rate:
                sent = due
            await connection.send(work)
            latencies.append(time.perf_counter() - sent)

    try:
        await asyncio.gather(*map(keep_sending, opened))
    finally:
        for connection in opened:
            connection.transport.close()
    elapsed, count = time.perf_counter() - started, len(latencies)
    latencies.sort()
    p50, p99 = (latencies[int(count * share)] * 1000 for share in (0.5, 0.99))
    return Figures(
        count / elapsed, p50, p99, (cpu_seconds(work.pid) - cpu) / count * 1000, memory_mb(work.pid)
    )


async def compare(
    works: dict[str, Work], seconds: float, connections: int = 32, rounds: int = 3
) -> dict[str, Figures]:
    """Rounds in turn, after a warm-up. Each contender's figures are those of its median round."""
    for work in works.values():
        await measure(work, seconds / 3, connections)
    measured = [
        {name: await measure(work, seconds, connections) for name, work in works.items()}
        for _ in range(rounds)
    ]
    return {name: sorted(each[name] for each in measured)[rounds // 2] for name in works}
