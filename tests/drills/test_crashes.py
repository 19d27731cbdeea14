import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.drills.drill import EVERYTHING, NOTHING_BROKEN
from tests.support.servers import eventually
from tests.support.world import ok, version_path


def test_kill_9_during_a_publish(drill):
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'versions'::regclass"
    record = drill.world.register("get_doomed")
    with psycopg.connect(drill.database_url) as blocker, ThreadPoolExecutor() as pool:
        # Holds changes in the middle of their transaction, so that the kill lands inside one.
        blocker.execute("LOCK TABLE versions IN EXCLUSIVE MODE")
        publishing = pool.submit(
            drill.send, drill.world.author, drill.world.url, f"{version_path(record)}/publish"
        )
        eventually(lambda: drill.sql(waiting))
        drill.replicas[0].kill()
    assert publishing.result() is None
    drill.restart(0)
    assert ok(drill.world.author.get(version_path(record)))["status"] == "approved"
    assert drill.broken_promises() == NOTHING_BROKEN


def test_kill_9_during_a_write(drill):
    executor, held = drill.executor, []
    executor.on("/place_order", lambda request: held.append(request) or executor.hang(request))
    order = eventually(lambda: held)[0].json["order_id"]
    for replica in drill.replicas:
        replica.kill()
    executor.released.set()
    for index in (0, 1):
        drill.restart(index)
    assert eventually(lambda: drill.final_answers.get(order)) == "outcome_unknown"
    assert drill.broken_promises() == NOTHING_BROKEN


def test_a_rolling_restart_fails_no_call(drill):
    for index in (0, 1):
        drill.replicas[index].stop()
        drill.restart(index)
    assert drill.broken_promises() == NOTHING_BROKEN
    assert (set(drill.reads), set(drill.writes)) == ({"ok"}, {"ok"})
    eventually(
        lambda: drill.sql("SELECT count(*) FROM calls WHERE key = 'get_order'") == [(drill.reads["ok"],)]
    )


def test_shutdown_lets_a_write_finish_and_a_frozen_worker_runs_none_after_a_revocation(drill):
    world, frozen = drill.world, drill.replicas[1]
    doomed = world.principal("temporary", grants=EVERYTHING)
    drill.await_successes()
    drill.stop_traffic()
    frozen.process.send_signal(signal.SIGSTOP)
    assert len(ok(world.admin.delete("/v1/principals/temporary"))["pending_workers"]) == 1
    with ThreadPoolExecutor() as pool:
        write = pool.submit(world.client(token=doomed.token, url=frozen.url).invoke, "place_order")
        frozen.process.send_signal(signal.SIGCONT)
        assert write.result().status_code == 401

        held = []
        drill.executor.on(
            "/place_order", lambda request: held.append(request) or drill.executor.hang(request)
        )
        write = pool.submit(drill.agent.invoke, "place_order")
        eventually(lambda: held)
        drill.replicas[0].process.terminate()
        eventually(lambda: drill.send(drill.agent, world.url, "/healthz", "GET") is None)
        drill.executor.released.set()
        invocation = ok(write.result())["invocation_id"]
    drill.replicas[0].process.wait(30)
    assert drill.sql(f"SELECT code FROM calls WHERE id = '{invocation}'") == [("ok",)]
