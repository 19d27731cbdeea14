"""Each limit, from both sides, against a process that is killed if it takes too much memory or CPU time."""

import gzip
import resource
import tarfile

import pytest

from skill_registry.bundles.archives import pack
from skill_registry_server.core.jsontext import encode
from skill_registry_server.core.settings import MIB
from tests.support.executor import Reply
from tests.support.servers import ServerProcess
from tests.support.world import World, ok, refusal

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can cap another process")
SKILL_MD = b"---\nname: report\ndescription: Use when writing a report.\n---\nWrite it.\n"
TOO_LARGE = (413, "too_large")


@pytest.fixture
def world(database_url, executor, tmp_path):
    server = ServerProcess(tmp_path, database_url=database_url)
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (1024 * MIB,) * 2)
    resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (40, 40))
    world = World(server, executor)
    try:
        world.publish("echo", parameters=taking({}), breaker={"failures": 100})
        yield world
        executor.on("/echo", {})
        ok(world.agent.invoke("echo"))
    finally:
        world.close()
        server.kill()


def taking(schema):
    return {"type": "object", "properties": {"x": schema}}


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def tar_header(kind=tarfile.REGTYPE, size=0):
    entry = tarfile.TarInfo(".git/a")
    entry.type, entry.size = kind, size
    return entry.tobuf(tarfile.GNU_FORMAT)


def test_just_below_and_just_past_each_limit(world):
    def padded(client, path, body):
        return lambda size: client.post(path, content=encode(body).ljust(size))

    def bundle(files):
        return world.author.post("/v1/bundles?dry_run=true", content=pack({"SKILL.md": SKILL_MD, **files}))

    def batch(size):
        return world.author.post("/v1/batch", json={"action": "register", "items": [{}] * size})

    for limit, send in (
        (MIB, padded(world.author, "/v1/skills?dry_run=true", world.manifest())),
        (MIB, padded(world.agent, "/v1/invoke", {"skill": "echo"})),
        (MIB, lambda size: world.agent.post("/v1/invoke", content=iter([b'{"skill":"echo"}'.ljust(size)]))),
        (16 * MIB, padded(world.author, "/v1/batch", {"action": "register", "items": [world.manifest()]})),
        (500, batch),
        (512, lambda size: bundle({f"file{number}": b"a" for number in range(size - 1)})),
        (16 * MIB, lambda size: bundle({"file": b"a" * (size - len(SKILL_MD))})),
        (4000, lambda size: world.agent.post("/v1/search", json={"query": "书" * size})),
    ):
        ok(send(limit))
        assert refusal(send(limit + 1)) == TOO_LARGE, limit

    world.executor.on("/echo", nested(64))
    ok(world.agent.invoke("echo", {"x": nested(62)}))
    assert refusal(world.agent.invoke("echo", {"x": nested(65)})) == TOO_LARGE
    world.executor.on("/echo", nested(65))
    assert refusal(world.agent.invoke("echo")) == (502, "invalid_output")

    for size, status in ((16 * MIB, 200), (16 * MIB + 1, 502)):
        body = b"{}".ljust(size)
        for reply in (Reply(body), Reply(gzip.compress(body, 1), headers={"Content-Encoding": "gzip"})):
            world.executor.on("/echo", reply)
            ok(world.agent.invoke("echo"), status)


def test_what_would_explode_is_refused(world):
    gzip_bomb = gzip.compress(b" " * 16 * MIB) * 60
    laughs = b"a0: &a0 [x]\n" + b"".join(
        b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(50)
    )
    for document in (laughs, b"a: " + b"[" * 500_000, b"[" * 500_000):
        assert refusal(world.author.post("/v1/skills", content=document)) == TOO_LARGE
    ok(world.author.post("/v1/skills", content=gzip_bomb, headers={"Content-Encoding": "gzip"}), 422)

    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(18)} | {"d18": {}}
    wide, many = {"items": {"allOf": [{"minimum": -n} for n in range(10_000)]}}, [0] * 300_000
    for words, fields in (
        ("checks of one value", {"parameters": taking({"$ref": "#/$defs/d0"}) | {"$defs": doubling}}),
        ("repeats too much", {"parameters": taking({"pattern": "((a{999}){999}){999}"})}),
        ("values in all", {"parameters": taking(wide | {"default": many})}),
        ("values in all", {"parameters": taking(wide), "examples": [{"input": "a", "output": {"x": many}}]}),
        ("go over its data", {"summary": "{result" + "|[@,@]" * 40 + "}"}),
        ("no calls, arithmetic", {"executor": {"type": "prompt", "template": "{{ 9 ** 9 ** 9 ** 9 }}"}}),
    ):
        assert words in ok(world.author.post("/v1/skills", json=world.manifest(**fields)), 422)["detail"]

    for status, archive in (
        (413, gzip_bomb),
        (413, gzip.compress(tar_header(tarfile.XHDTYPE, MIB) + b"1" * MIB)),
        (422, gzip.compress(tar_header() + tar_header(size=-512))),
    ):
        ok(world.author.post("/v1/bundles", content=archive), status)

    twice = {"anyOf": [{"type": "array", "items": {"$ref": "#/properties/x"}}] * 2}
    world.publish("recursive", parameters=taking(twice))
    world.publish("backtracking", parameters=taking({"pattern": "^(a+)+$"}))
    for skill, value in (("recursive", nested(60)), ("backtracking", "a" * 1_000_000 + "!")):
        assert refusal(world.agent.invoke(skill, {"x": value})) == (422, "invalid_arguments")

    world.executor.on("/echo", Reply(gzip_bomb, headers={"Content-Encoding": "gzip"}))
    assert "larger than" in ok(world.agent.invoke("echo"), 502)["message"]
    world.executor.on("/echo", Reply(b"a" * 4 * MIB, headers={"Content-Type": "text/x; charset=punycode"}))
    ok(world.agent.invoke("echo"))
