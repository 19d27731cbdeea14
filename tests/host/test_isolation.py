import asyncio
import os
import signal
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.servers import eventually

# Each call runs the statement that it is given.
EVALUATOR = """
import os, random, subprocess, sys, tempfile, time
from skill_registry import SkillError
seen = []
def run(statement):
    scope = dict(globals())
    exec(statement, scope)
    return scope.get("result")
"""


@pytest.fixture
def evaluator(load):
    def evaluator(seconds=30, **options):
        executor = {"url": "http://127.0.0.1", "timeout_seconds": seconds}
        call = load(EVALUATOR, parameters={"statement": {"type": "string"}}, executor=executor, **options)
        return lambda statement: call(statement=statement)

    return evaluator


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_calls_share_no_process_folder_or_state(evaluator):
    run = evaluator()
    statement = """
result = [os.getpid(), os.getcwd(), random.random(), tempfile.gettempdir(), os.listdir(), list(seen)]
seen.append(1); open("left", "w").close()"""
    first, second = run(statement).data, run(statement).data
    assert all(mine != theirs for mine, theirs in zip(first[:3], second[:3], strict=True))
    assert second[3:] == [second[1], [], []]
    assert eventually(lambda: not Path(first[1]).exists())


def test_a_call_inherits_none_of_the_hosts_settings(evaluator, monkeypatch):
    monkeypatch.setenv("SKILL_REGISTRY_TOKEN", "the-hosts-token")
    monkeypatch.setenv("DATABASE_PASSWORD", "the-hosts-password")
    variables = evaluator()("result = dict(os.environ)").data
    assert "PATH" in variables
    assert "the-hosts" not in str(variables)


def test_each_way_to_fail_is_named_and_the_next_call_works(evaluator):
    run = evaluator(memory_mib=128)
    failures = {
        "1 / 0": ("exception", "ZeroDivisionError: division by zero"),
        "raise SkillError('No such order.')": ("refused", "No such order."),
        "sys.exit(3)": ("exception", "SystemExit: 3"),
        "os._exit(3)": ("crashed", "exit code 3"),
        "os.abort()": ("crashed", "Abort"),
        "result = float('nan')": ("bad_result", "NaN"),
        "result = object()": ("exception", "Unable to serialize"),
        "result = 'x' * 17_000_000": ("bad_result", "16 MiB"),
    }
    if sys.platform == "linux":
        failures["bytearray(200 << 20)"] = ("memory_limit", "out of memory")
    for statement, (code, words) in failures.items():
        outcome = run(statement)
        assert (outcome.code, words in str(outcome)) == (code, True), outcome
    assert run("result = '中' * 1_000_000 #" + "x" * 1_000_000).data == "中" * 1_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_time_limit_ends_the_call_and_what_it_started(evaluator, tmp_path):
    run = evaluator(seconds=1)
    assert eventually(lambda: run("pass").code == "ok")
    pids = tmp_path / "pids"
    outcome = run(f"""
child = subprocess.Popen(["sleep", "60"])
with open({str(pids)!r}, "w") as file: print(os.getpid(), child.pid, file=file)
time.sleep(60)""")
    assert (outcome.code, outcome.http_status) == ("time_limit", 504)
    assert eventually(lambda: all(map(has_ended, pids.read_text().split())))


def test_a_fork_server_that_dies_is_replaced(evaluator):
    run = evaluator()
    parent = run("result = os.getppid()").data
    os.kill(parent, signal.SIGKILL)
    assert eventually(lambda: run("result = os.getppid()").data not in (None, parent))


def test_closing_leaves_no_files(load):
    call = load("def run(): return __file__", files={"data/rates.csv": b"1"})
    script = Path(call().data)
    assert script.exists()
    call.runner.close()
    assert not script.parents[1].exists()


def test_finished_calls_are_cleared_away_while_more_keep_coming(load):
    call = load("import os\ndef run(): return len(os.listdir('..'))")

    async def keep_calling():
        return max([(await call.runner.call(b"{}")).data for _ in range(25)])

    async def together():
        return max(await asyncio.gather(*(keep_calling() for _ in range(12))))

    assert call.loop.run(together()) < 60


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_call_can_read_neither_the_hosts_environment_nor_write_its_own_code(start_host, write):
    write("run.py", EVALUATOR)
    manifest = "{id: run, description: x, input: {statement: string}, entry: {script: run.py, method: run}}"
    url = start_host(write("SKILL.yaml", manifest), "--dev")
    for statement in (
        "open('/proc/%s/environ' % open(f'/proc/{os.getppid()}/stat').read().split()[3]).read()",
        "open(__file__, 'a')",
    ):
        answer = httpx.post(f"{url}/run", json={"statement": statement}).json()
        assert answer["message"] == "The skill raised PermissionError."
