"""Times what users call on a usual input, and on one ten times as large. A ratio past 10 is a bug.

Run it as `python -m benchmarks.growth [WORD...]`; words choose the rows by their function's name. The
server is a real process on a temporary Postgres. CPU time is the server's and the client's, without Postgres.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from skill_registry import Client
from skill_registry.bundles.archives import pack
from tests.support.console import Console
from tests.support.executor import Executor
from tests.support.postgres import TemporaryPostgres
from tests.support.servers import COMMAND, ServerProcess, environment
from tests.support.world import World, ok, version_path

ROUNDS = 3


def publish(world, manifests):
    for start in range(0, len(manifests), 500):
        items = manifests[start : start + 500]
        for action in ("register", "publish"):
            results = ok(world.author.post("/v1/batch", json={"action": action, "items": items}))["results"]
            assert not (rejected := [each for each in results if each["status"] >= 400]), rejected[0]
            items = [{"id": item["id"], "version": item["version"]} for item in items]


def fields(number):
    field = {"type": "string", "description": "One of the order's fields."}
    return {"type": "object", "properties": {f"field_{index}": field for index in range(number)}}


def get(client, path):
    return lambda: client.get(path).raise_for_status()


def post(client, path, body=None, **options):
    return lambda: client.post(path, json=body, **options).raise_for_status()


def command(world, *arguments, by=None):
    env = environment(url=world.url, token=(by or world.author).token)
    return partial(subprocess.run, [COMMAND, *map(str, arguments)], env=env, capture_output=True, check=True)


def items(world, size):
    skill, rows = f"write_{size}", [{"sku": f"sku-{index}", "count": 1} for index in range(size)]
    parameters = {"type": "object", "properties": {"rows": {"type": "array", "items": {"type": "object"}}}}
    world.publish(skill, permission_level="write", requires_approval=False, parameters=parameters)
    call = partial(world.agent.invoke, skill, {"rows": rows})
    yield "a write with a key", lambda: ok(call(key=uuid.uuid4().hex))
    yield "the same key again", lambda: ok(call(key=skill))
    yield "verify its receipt", post(world.agent, "/v1/receipts/verify", ok(call()))
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    message["params"] = {"name": skill, "arguments": {"rows": rows}}
    yield "a write over MCP", post(world.agent, "/mcp", message)


def steps(world, size):
    step = {"skill": f"step_{size}", "arguments": {"order_id": "input.order_id"}}
    world.publish(step["skill"])
    executor = {"type": "composite", "steps": [{"id": f"s{index}", **step} for index in range(size)]}
    manifest = world.manifest(f"composite_{size}", executor=executor)
    yield "register a composite", post(world.author, "/v1/skills?dry_run=true", manifest)
    publish(world, [manifest])
    yield "call it", lambda: ok(world.agent.invoke(manifest["id"], {"order_id": "A1"}))


def parameters(world, size):
    skill = f"wide_{size}"
    world.publish(skill, parameters=fields(size))
    later = world.manifest(skill, "1.1.0", parameters=fields(2 * size))
    yield "register a next version", post(world.author, "/v1/skills?dry_run=true", later)
    ok(world.author.post("/v1/skills?draft=true", json=later), 201)
    yield "its diff", get(world.author, f"/v1/skills/{skill}/diff?from=1.0.0&to=1.1.0")
    yield "console: its review", get(world.console, f"/console/review/{skill}/1.1.0")
    misspelt = {f"feild_{index}": "a" for index in range(size)}
    yield "a call that misspells all", lambda: ok(world.agent.invoke(skill, misspelt), 422)


def lines(world, size):
    header = f"---\nname: long-{size}\ndescription: Use when writing a report.\n---\n"
    for left_out in (1, 7):
        text = "".join(f"Step {index}.\n\n" for index in range(size // 2) if index % 10 != left_out)
        archive = pack({"SKILL.md": (header + text).encode(), "steps.md": text.encode()})
        record = ok(world.author.post("/v1/bundles", content=archive), 201)
        path, version = version_path(record), record["version"]
        if left_out == 1:
            ok(world.author.post(f"{path}/publish", json={}))
    yield "upload a bundle", post(world.author, "/v1/bundles?dry_run=true", content=archive)
    yield "its file diff", get(world.author, f"{path}/file-diff")
    yield "console: its review", get(world.console, f"/console/review/{record['id']}/{version}")


def operations(world, size):
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Order"}}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": f"Imported {size}"},
        "servers": [{"url": world.executor.url}],
        "paths": {f"/orders{index}": {"post": {"requestBody": body}} for index in range(size)},
        "components": {"schemas": {"Order": fields(10)}},
    }
    (file := world.folder / "openapi.json").write_text(json.dumps(document))
    yield "import openapi", command(world, "import", "openapi", file, "--dry-run")


def versions(world, size):
    skill, patches = f"old_{size}", count(size)
    publish(world, [world.manifest(skill, f"1.0.{patch}") for patch in range(size)])
    yield "register and publish", lambda: world.publish(skill, f"1.0.{next(patches)}")
    yield "call a range", lambda: ok(world.agent.invoke(skill, version="<1.0.5"))
    for page in ("", "/history", "/stats", "/versions/1.0.1/review"):
        yield f"GET skill{page}", get(world.author, f"/v1/skills/{skill}{page}")
    yield "console: the skill", get(world.console, f"/console/skills/{skill}")
    reasons = ({"reason": f"Reason {number}."} for number in count())
    yield "deprecate all", lambda: ok(world.author.post(f"/v1/skills/{skill}/deprecate", json=next(reasons)))


def skills(world, size):
    """The library grows, and one agent has a grant for each skill in it."""
    names = [f"shelf{size}_{index}" for index in range(size)]
    publish(world, [world.manifest(name, domain=f"domain_{name[-1]}") for name in names])
    grants, turns = [{"skills": name} for name in names], count(1)
    agent = world.principal(f"agent-{size}", grants=grants)
    yield (
        "as many grants, then list",
        lambda: (world.grant(agent.name, *grants[next(turns) :]), agent.listed()),
    )
    yield "call by the last grant", lambda: ok(agent.invoke(names[-1]))
    yield "search", post(agent, "/v1/search", {"query": "Where is my order?"})
    yield "publish, then list", lambda: (world.publish(names[-1], f"1.0.{next(turns)}"), agent.listed())

    def tools():
        with Client(world.url, agent.token) as client:
            assert client.tools("openai")

    yield "client: tools", tools
    for page in ("skills", "skills?q=shelf", "domains", "map", "stats", "idle-skills"):
        yield f"GET /v1/{page}", get(world.admin, f"/v1/{page}")
    for page in ("", "/map", f"/principals/{agent.name}", f"/grants/principal/{agent.name}"):
        yield f"/console{page.removesuffix(agent.name)}", get(world.console, f"/console{page}")
    yield "command line: list", command(world, "list")
    yield "command line: --help", command(world, "--help")


USUAL = {items: 1000, steps: 3, parameters: 50, lines: 1000, operations: 20, versions: 30, skills: 100}


def cpu_seconds(server):
    threads = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    served = sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
    return served + time.thread_time() + children.ru_utime + children.ru_stime


def milliseconds(server, action):
    """CPU and wall time, each the least of a few rounds."""
    rounds = []
    for _ in range(ROUNDS):
        cpu, wall = cpu_seconds(server), time.perf_counter()
        action()
        wall = time.perf_counter() - wall
        rounds.append((cpu_seconds(server) - cpu, wall))
    return [1000 * min(times) for times in zip(*rounds, strict=True)]


def measure(world, words):
    print(f"{'ms':36}{'CPU':>8}{'at 10x':>8}{'ratio':>7}{'wall':>10}{'at 10x':>8}{'ratio':>7}")
    for scenario, usual in USUAL.items():
        if not words or scenario.__name__ in words:
            small, large = (
                {name: milliseconds(world.server, action) for name, action in scenario(world, size)}
                for size in (usual, 10 * usual)
            )
            print(f"{usual:,} and {10 * usual:,} {scenario.__name__}")
            for name in small:
                pairs = zip(small[name], large[name], strict=True)
                print(
                    f"  {name:34}" + "  ".join(f"{a:8.1f}{b:8.1f}{b / a:7.1f}" for a, b in pairs), flush=True
                )


def main():
    with (
        closing(TemporaryPostgres()) as postgres,
        closing(Executor()) as executor,
        tempfile.TemporaryDirectory() as folder,
    ):
        settings = {"database_url": postgres.create_database(), "approvals_read": 0, "approvals_write": 0}
        server = ServerProcess(folder, **settings)
        try:
            with closing(World(server, executor)) as world, Console(server.url) as console:
                console.send_form("/sign-in", token=world.admin.token)
                world.console, world.folder = console, Path(folder)
                measure(world, sys.argv[1:])
        finally:
            server.stop()


if __name__ == "__main__":
    main()
