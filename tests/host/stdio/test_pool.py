"""Real processes, whose idle time is moved by hand."""

import asyncio
import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvloop

from skill_registry_server.db.database import SYSTEM
from skill_registry_server.host.stdio import pipes, process
from skill_registry_server.host.stdio import pool as pool_module
from skill_registry_server.host.stdio.config import StdioServer
from skill_registry_server.host.stdio.pool import NotNow, ProcessPool
from skill_registry_server.host.stdio.process import Message, Outbox, ProcessEnded

NOTEBOOK = [sys.executable, "-IS", str(Path(__file__).with_name("notebook.py"))]


@pytest.fixture
def run(tmp_path):
    """Runs a scenario with a pool of two, and a function that gives a caller's started process."""
    server = StdioServer("book", NOTEBOOK, tmp_path, {"API_KEY": "a-long-secret"})

    async def run(scenario):
        async def start(caller, server=server):
            started = await pool.acquire(server, caller)
            await started.greeting()
            return started

        with pipes.reaping() as to_reaper:
            pool = ProcessPool(2, 600, to_reaper)
            try:
                await asyncio.wait_for(scenario(pool, start), 30)
            finally:
                await pool.close()

    return lambda scenario: uvloop.run(run(scenario))


def tool(name, text=""):
    return Message("2.0", 1, "tools/call", {"name": name, "arguments": {"text": text}})


async def call(started, name, text=""):
    with started.request(tool(name, text), "session") as outbox:
        while (reply := await outbox.get()) and reply.method:
            pass
    return reply and (reply.error or json.loads(json.loads(bytes(reply.result))["content"][0]["text"]))


def test_at_the_limit_only_a_process_that_has_been_unused_for_a_while_makes_way(run):
    async def scenario(pool, start):
        first, second = await start("first"), await start("second")
        await call(first, "note", "a"), await call(second, "note", "b")
        with pytest.raises(NotNow, match="All 2 processes") as refused:
            await start("third")
        assert (refused.value.status, 0 < refused.value.retry_after <= 60) == (429, True)
        with first.request(tool("wait"), "session"):
            first.used_at -= 200
            second.used_at -= 100
            third = await start("third")
        assert (pool.live, await call(third, "notes"), await call(first, "notes")) == (
            [first, third],
            [],
            ["a"],
        )

    run(scenario)


def test_one_agent_cannot_keep_every_process(run):
    async def scenario(pool, start):
        first = await start("greedy")
        second = await start("greedy", other := replace(first.server, name="other"))
        await call(first, "notes"), await call(second, "notes")
        late = await start("late")
        assert (await call(late, "notes"), pool.live) == ([], [second, late])
        with pytest.raises(NotNow):
            await start("late", other)

    run(scenario)


def test_a_full_host_is_checked_for_drift_at_no_agents_cost(run):
    async def scenario(pool, start):
        agents = [await start("first"), await start("second")]
        for agent in agents:
            await call(agent, "notes")
        agents[0].used_at -= 100
        assert [*agents, await start(SYSTEM)] == pool.live

    run(scenario)


def test_a_crowd_of_one_callers_requests_starts_one_process(run):
    async def scenario(pool, start):
        assert len(set(await asyncio.gather(*(start("one") for _ in range(20))))) == 1

    run(scenario)


def test_idle_processes_end_and_sooner_if_they_ran_no_tool(run):
    async def scenario(pool, start):
        used, unused = await start("used"), await start("unused")
        await call(used, "notes")
        for seconds, left in ((50, [used, unused]), (50, [used]), (550, [])):
            used.used_at -= seconds
            unused.used_at -= seconds
            pool.stop_idle()
            assert pool.live == left

    run(scenario)


def test_a_server_that_keeps_failing_is_started_less_often(run, tmp_path, capsys, monkeypatch):
    async def scenario(pool, start):
        (tmp_path / "fail").touch()
        for _ in range(2):
            with pytest.raises(ProcessEnded, match="book exited with status 1"):
                await start("one")
        (tmp_path / "fail").unlink()
        with pytest.raises(NotNow, match="failed 2 times in a row") as refused:
            await start("one")
        await start("another")
        later = time.monotonic() + refused.value.retry_after
        monkeypatch.setattr(pool_module, "time", SimpleNamespace(monotonic=lambda: later))
        assert await call(await start("one"), "notes") == []

    run(scenario)
    assert "[book] The database is locked." in capsys.readouterr().err


def test_only_a_process_that_runs_tools_announces_changes(run):
    async def scenario(pool, start):
        pool.listeners["book"][heard := Outbox()] = "session"
        started = await start("one")
        for message, count in ((Message("2.0", 1, "tools/list"), 0), (tool("change"), 1)):
            with started.request(message, "session") as outbox:
                await outbox.get()
            assert heard.qsize() == count

    run(scenario)


def test_a_slow_start_outlasts_the_call_that_caused_it(run, tmp_path):
    async def scenario(pool, start):
        (tmp_path / "slow").touch()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(start("one"), 0.2)
        [starting] = pool.live
        starting.used_at -= 1000
        pool.stop_idle()
        (tmp_path / "slow").unlink()
        assert await start("one") is starting

    run(scenario)


def test_a_process_that_answers_nothing_is_ended(run, tmp_path, monkeypatch):
    async def scenario(pool, start):
        started = await start("one")
        (tmp_path / "stuck").touch()
        with started.request(tool("wait"), "session"):
            pass
        await started.stopping.wait()
        assert "did not answer `ping`" in started.failure

    monkeypatch.setattr(process, "PING_SECONDS", 0.1)
    run(scenario)


def test_noise_and_unreadable_replies_cost_no_state(run, capsys, monkeypatch):
    async def scenario(pool, start):
        started = await start("one")
        await call(started, "note", "kept")
        assert await call(started, "noisy") == ["kept"]
        assert (await call(started, "large", "3000000"))[
            "message"
        ] == "The tool ran, but its reply is over 1 MiB."
        assert (await call(started, "broken"))["message"] == "The tool ran, but its reply is not valid JSON."
        assert await call(started, "notes") == ["kept"]

    monkeypatch.setattr(pipes, "MAX_LINE_BYTES", 1 << 20)
    run(scenario)
    printed = capsys.readouterr().err
    assert "[book] key [secret]" in printed and "lines left out" in printed and len(printed) < 10_000
