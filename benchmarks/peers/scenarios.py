"""Each scenario yields a title, and the figures of its contenders. The first is the one to compare with."""

import asyncio
import itertools
import statistics
from collections.abc import AsyncIterator
from random import Random
from typing import Any

from benchmarks.peers.load import Figures, Work, compare, measure, request
from benchmarks.peers.servers import DESCRIPTION, PARAMETERS, PEER_TOKEN, Bench, Ours, Process, topics

Results = AsyncIterator[tuple[str, dict[str, Figures] | dict[str, dict[str, float]]]]
ARGUMENTS = {"order_id": "A-1001"}
REVISIONS = ("2026-07-28", "2025-11-25")
SHIPPED = b"shipped"


def mcp(server: Process, token: str, revision: str, tools: int | None = None) -> Work:
    """`tools/list` of that many tools, or else `tools/call`."""
    method = "tools/list" if tools else "tools/call"
    params: dict[str, Any] = {} if tools else {"name": "order_0", "arguments": ARGUMENTS}
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    if revision == REVISIONS[0]:
        prefix = "io.modelcontextprotocol/"
        params["_meta"] = {f"{prefix}protocolVersion": revision, f"{prefix}clientCapabilities": {}}
        headers |= {"Mcp-Method": method} | ({} if tools else {"Mcp-Name": "order_0"})
    message = request("/mcp", token, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers)
    marker = b'"name":"order_' if tools else b'"structuredContent":{"status":"shipped"'
    return Work.repeating(server, [message], marker, tools or 1)


def invocations(ours: Ours, skills: int = 1, agents: int = 1) -> Work:
    """Spread evenly over that many of its skills and agents."""
    random = Random(1)
    pairs = [(random.choice(ours.agents[:agents]), n % skills) for n in range(20_000)]
    requests = [
        request("/v1/invoke", token, {"skill": f"order_{n}", "arguments": ARGUMENTS}) for token, n in pairs
    ]
    return Work.repeating(ours, requests, b'"data":{"status":"shipped"')


def keyed_writes(ours: Ours) -> Work:
    ours.publish([ours.manifest("place_order", permission_level="write", requires_approval=False)])
    writer = ours.principal("writer", "agent", {"skills": "*", "max_level": "write"})
    call = {"skill": "place_order", "arguments": ARGUMENTS}
    keyed = (request("/v1/invoke", writer, call, {"Idempotency-Key": str(n)}) for n in itertools.count())
    return Work(ours.port, ours.pid, keyed, lambda body: b'"code":"ok"' in body)


def registrations(ours: Ours, overlapping: bool = False) -> Work:
    """Of skills about something of their own, or that overlap the published ones and so are encoded."""
    if overlapping:
        manifests = (ours.manifest(f"copy_{n}") for n in itertools.count())
    else:
        manifests = (ours.manifest(f"new_{n}", description=topics(f"about {n}")) for n in itertools.count())
    requests = (request("/v1/skills", ours.author.token, manifest) for manifest in manifests)
    return Work(ours.port, ours.pid, requests, lambda body: b'"status":"in_review"' in body)


def publications(ours: Ours, prefix: str, count: int) -> Work:
    names = ours.approve([ours.manifest(f"{prefix}_{number}") for number in range(count)])
    paths = [f"/v1/skills/{name['id']}/versions/1.0.0/publish" for name in names]
    requests = (request(path, ours.author.token, {}) for path in paths)
    return Work(ours.port, ours.pid, requests, lambda body: b'"status":"published"' in body)


async def lists(bench: Bench, seconds: float) -> Results:
    ours = bench.registry()
    for count in (100, 1000):
        ours.grow_to(count, 1)
        ours.await_vectors()
        peer, token = bench.fastmcp(count), ours.agents[0]
        works = {f"FastMCP {revision}": mcp(peer, PEER_TOKEN, revision, count) for revision in REVISIONS}
        works["registry /v1/me/skills"] = Work.repeating(
            ours, [request("/v1/me/skills", token)], b'"parameters"', count
        )
        works |= {f"registry MCP {revision}": mcp(ours, token, revision, count) for revision in REVISIONS}
        yield f"The list of {count:,} skills", _fastest_peer_first(await compare(works, seconds / 2, 8))
        peer.stop()


def _fastest_peer_first(figures: dict[str, Figures]) -> dict[str, Figures]:
    fastest = max((name for name in figures if name.startswith("FastMCP")), key=figures.get)
    return {fastest: figures[fastest]} | figures


async def scale(bench: Bench, seconds: float) -> Results:
    sizes = {"100 skills, 10 agents": (100, 10), "10,000 skills, 1,000 agents": (10_000, 1000)}
    servers = {name: bench.registry() for name in sizes}
    for name, ours in servers.items():
        ours.grow_to(*sizes[name])
        ours.await_vectors()
    same = {name: invocations(ours, 100, 10) for name, ours in servers.items()}
    yield "Calls by 10 agents to 100 skills", await compare(same, seconds)
    spread = {name: invocations(ours, *sizes[name]) for name, ours in servers.items()}
    for work in spread.values():
        await measure(work, 3)
    yield "Calls spread over every agent and skill", await compare(spread, seconds)
    yield "Register", await compare({name: registrations(ours) for name, ours in servers.items()}, 0.5, 1)
    yield (
        "Publish",
        await compare({name: publications(ours, "late", 1000) for name, ours in servers.items()}, 0.5, 1),
    )


async def interference(bench: Bench, seconds: float) -> Results:
    ours = bench.registry()
    ours.grow_to(1000, 10)
    async with await asyncio.start_server(lambda reader, writer: reader.read(), "127.0.0.1") as silent:
        hanging = {"url": f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}", "timeout_seconds": 1}
        ours.publish([ours.manifest("order_hangs", executor=hanging, breaker={"failures": 1_000_000})])
        ours.await_vectors()
        token, work = ours.agents[1], invocations(ours, 1000, 10)
        queries = [f"Where is my order about topic{number}?" for number in range(1000)]
        searches = Work.repeating(
            ours, [request("/v1/search", token, {"query": q}) for q in queries], b'"decision_id"'
        )
        stuck = request("/v1/invoke", token, {"skill": "order_hangs", "arguments": ARGUMENTS})
        disturbances = [
            (searches, 4, 20),
            (publications(ours, "order_late", int(seconds * 25)), 1, 2),
            (Work.repeating(ours, [stuck], b'"retryable":true'), 16, 16),
        ]
        rate = await _rate_at_half_a_core(work, seconds)
        quiet, busy = [], []
        for _ in range(3):
            quiet.append(await measure(work, 2 * seconds, rate=rate))
            others = [
                measure(other, 2 * seconds, connections, pace) for other, connections, pace in disturbances
            ]
            busy.append((await asyncio.gather(measure(work, 2 * seconds, rate=rate), *others))[0])
        silent.close()
    rounds = {"quiet": quiet, "20 searches and 2 publishes a second, a hanging executor": busy}
    medians = {name: sorted(each, key=lambda figures: figures.p99_ms)[1] for name, each in rounds.items()}
    yield "Calls at a rate that leaves the core half idle", medians


async def _rate_at_half_a_core(work: Work, seconds: float) -> float:
    """A call costs more at a low rate than at full speed, so the rate is found by trying."""
    rate = (await measure(work, seconds)).rate / 3
    for _ in range(2):
        rate = 500 / (await measure(work, 2, rate=rate)).cpu_ms
    return rate


async def contextforge(bench: Bench, seconds: float) -> Results:
    databases = [bench.postgres.create_database() for _ in range(2)]
    starts: dict[str, list[tuple[float, float]]] = {"ContextForge": [], "registry, without the model": []}
    for _ in range(4):
        peer = bench.contextforge(databases[0])[0]
        ours = bench.registry(databases[1], embedding_model="none")
        for measured, server in zip(starts.values(), (peer, ours), strict=True):
            measured.append((server.start_seconds, server.idle_memory_mb()))
            server.stop()
    # The first start of each creates its tables, and is left out.
    medians = {name: map(statistics.median, zip(*each[1:], strict=True)) for name, each in starts.items()}
    yield (
        "Start-up",
        {name: dict(zip(("seconds", "idle MB"), each, strict=True)) for name, each in medians.items()},
    )

    (peer, token), ours = bench.contextforge(databases[0]), bench.registry(databases[1])
    ours.grow_to(100, 1)
    ours.await_vectors()
    tool = {"url": bench.executor.url, "description": DESCRIPTION, "inputSchema": PARAMETERS}
    tool |= {"integration_type": "REST", "request_type": "POST"}
    tools = (request("/tools", token, {"tool": tool | {"name": f"order{n}"}}) for n in itertools.count())
    theirs = Work(peer.port, peer.pid, tools, lambda body: b'"originalName"' in body)
    works = {"ContextForge": theirs, "registry": registrations(ours)}
    works["registry, a skill that overlaps another"] = registrations(ours, overlapping=True)
    yield "Register, one at a time", await compare(works, seconds, 1)

    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "order0", "arguments": ARGUMENTS},
    }
    theirs = Work(
        peer.port, peer.pid, itertools.repeat(request("/rpc", token, call)), lambda body: SHIPPED in body
    )
    yield (
        "A call, beside ContextForge",
        await compare({"ContextForge": theirs, "registry": invocations(ours)}, seconds),
    )
