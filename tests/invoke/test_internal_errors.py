"""Trouble inside the registry, once a call has been admitted."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
import sqlalchemy as sa
from structlog.testing import capture_logs

from skill_registry_server.db.tables.calls import CallRow
from skill_registry_server.invoke.call import ExecutorResult
from tests.support.servers import ServerProcess, eventually
from tests.support.world import World, ok, refusal

WRITE = {"permission_level": "write", "requires_approval": False}


async def raises(ctx):
    raise ValueError(ctx.arguments["order_id"])


async def returns_what_is_not_json(ctx):
    return ExecutorResult(object())


@pytest.mark.parametrize("execute", [raises, returns_what_is_not_json])
def test_an_unexpected_error_closes_the_record_and_the_key(world, execute):
    world.publish("get_order")
    world.publish("place_order", **WRITE)
    world.server.registry.invoker.backends["http"].execute = execute
    order = {"order_id": "confidential"}
    with capture_logs() as logs:
        assert refusal(world.agent.invoke("get_order", order)) == (500, "internal_error")
        first, repeat = (ok(world.agent.invoke("place_order", order, key="k"), 502) for _ in range(2))
    assert (first["code"], first["retryable"], repeat) == ("outcome_unknown", False, first)
    codes = world.server.query(sa.select(CallRow.code).order_by(CallRow.key))
    assert codes == [("internal_error",), ("outcome_unknown",)]
    assert "a call failed unexpectedly" in str(logs)
    assert "confidential" not in str(logs)


def test_a_wait_for_the_database_takes_nothing_from_the_executors_time(world, database_url):
    world.publish("place_order", executor={"url": world.executor.url, "timeout_seconds": 1}, **WRITE)
    agent, waiting = world.agent, "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'calls'::regclass"
    with ThreadPoolExecutor() as pool, psycopg.connect(database_url) as blocker:
        blocker.execute("LOCK TABLE calls IN EXCLUSIVE MODE")
        write = pool.submit(agent.invoke, "place_order")
        eventually(lambda: blocker.execute(waiting).fetchall())
        time.sleep(1.1)
    ok(write.result())


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to lower another process's limit")
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_worker_out_of_file_descriptors_blames_no_skill(database_url, executor, tmp_path, host):
    with ExitStack() as at_end:
        server = ServerProcess(tmp_path, database_url=database_url)
        at_end.callback(server.kill)
        world = World(server, executor)
        at_end.callback(world.close)
        world.publish(executor={"url": f"http://{host}:{executor.server_port}/"})
        world.publish("get_stock")
        # Opens the agent's connection, and loads what a first call loads, while that is still possible.
        ok(world.agent.invoke("get_stock", {"wrong": 1}), 422)

        limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        assert {refusal(world.agent.invoke("order_status")) for _ in range(10)} == {(503, "overloaded")}
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
        ok(world.agent.invoke("order_status"))
