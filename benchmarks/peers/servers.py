"""Starts the contenders on one core. Load, executor and Postgres stay on the other."""

import http.client
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from typing import Any

import certifi
import platformdirs

from benchmarks.peers.load import memory_mb
from tests.support.postgres import Postgres, free_port
from tests.support.servers import ADMIN_TOKEN, COMMAND, environment, eventually
from tests.support.world import Client, ok

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
PEER_TOKEN = "benchmark-token"
DESCRIPTION = "Use when a customer asks how far along an order is."
PARAMETERS = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "limit": {"type": "integer", "default": 5}},
    "required": ["order_id"],
}
_LINE = {"sku": "string", "name": "string", "quantity": "integer", "price": "number", "in_stock": "boolean"}
OUTPUT = {"status": {"type": "string"}, "total": {"type": "number"}}
LARGE_OUTPUT = OUTPUT | {
    "lines": {
        "type": "array",
        "items": {"type": "object", "properties": {name: {"type": kind} for name, kind in _LINE.items()}},
    }
}
_PEER_PACKAGES = {
    "fastmcp": ["fastmcp~=4.2", "aiohttp"],
    "contextforge": ["mcp-contextforge-gateway~=1.1", "psycopg[binary]"],
}


def topics(seed: str) -> str:
    """Distinct words, so that each skill has a vector and postings of its own."""
    return " ".join(f"topic{number}" for number in Random(seed).sample(range(20_000), 6))


def large_reply() -> str:
    """106 KB of JSON: an order of a thousand lines."""
    values = (
        (f"SKU-{n:05}", f"Walnut wall shelf, oiled, size {n:03}", n % 9, 19.5, True) for n in range(1000)
    )
    lines = [dict(zip(_LINE, each, strict=True)) for each in values]
    return json.dumps({"status": "shipped", "total": 42.5, "lines": lines}, separators=(",", ":"))


def peer_python(peer: str) -> Path:
    """Each peer has a virtual environment of its own, on this same interpreter."""
    folder = platformdirs.user_cache_path("skill-registry") / f"{peer}-{sys.version.split()[0]}"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = [*_PEER_PACKAGES[peer], "uvloop", "httptools"]
        subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


class Process:
    def __init__(
        self, stack: ExitStack, command: list[Any], port: int, ready_path: str, core: int, **options: Any
    ):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        started = time.perf_counter()
        pinned = ["taskset", "--cpu-list", str(core), *map(str, command)]
        self._process = subprocess.Popen(
            pinned, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        )
        self.pid = self._process.pid
        stack.callback(self.stop)
        eventually(lambda: self._responds(ready_path), 300)
        self.start_seconds = time.perf_counter() - started

    def _responds(self, path: str) -> bool:
        if self._process.poll() is not None:
            raise SystemExit(f"It did not start: {' '.join(self._process.args)}")
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        with suppress(OSError):
            connection.request("GET", path)
            return connection.getresponse().status < 500
        return False

    def idle_memory_mb(self) -> float:
        time.sleep(3)
        return memory_mb(self.pid)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()


class Bench:
    """The executor and the database that all contenders share."""

    def __init__(self, stack: ExitStack, folder: Path, postgres: Postgres) -> None:
        self.stack, self.folder, self.postgres = stack, folder, postgres
        reply = """location / { default_type application/json; return 200 '{"status":"shipped","total":42.5}'; }"""
        (folder / "large.json").write_text(large_reply())
        # nginx answers a POST to a file with 405, which is turned into the file.
        reply += f"location = /large.json {{ root {folder}; default_type application/json; error_page 405 =200 $uri; }}"
        self.executor = self._nginx("", reply, LOAD_CORE)

    def _nginx(self, upstream: str, location: str, core: int) -> Process:
        program = (
            shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or sys.exit("Install nginx.")
        )
        port = free_port()
        config = self.folder / f"nginx-{port}.conf"
        config.write_text(
            f"daemon off; master_process off; pid {config}.pid; error_log stderr; events {{ worker_connections 1000; }}"
            f"http {{ access_log off; keepalive_requests 1000000000; {upstream}"
            f"server {{ listen 127.0.0.1:{port}; {location} }} }}"
        )
        return Process(self.stack, [program, "-c", config], port, "/", core)

    def nginx_proxy(self) -> Process:
        upstream = f"upstream executor {{ server 127.0.0.1:{self.executor.port}; keepalive 64; }}"
        location = 'location / { proxy_pass http://executor; proxy_http_version 1.1; proxy_set_header Connection ""; }'
        return self._nginx(upstream, location, SERVER_CORE)

    def fastmcp(self, tools: int) -> Process:
        port, script = free_port(), Path(__file__).with_name("fastmcp_server.py")
        command = [peer_python("fastmcp"), script, port, tools, self.executor.url, PEER_TOKEN, DESCRIPTION]
        return Process(self.stack, command, port, "/mcp", SERVER_CORE)

    def contextforge(self, database_url: str) -> tuple[Process, str]:
        """With its rate limits off and its logs quiet. It loads the CA bundle on every call, so it gets a small one."""
        python, port, bundle = peer_python("contextforge"), free_port(), self.folder / "one-certificate.pem"
        end = "-----END CERTIFICATE-----\n"
        bundle.write_text(certifi.contents().partition(end)[0] + end)
        passwords = (
            "JWT_SECRET_KEY",
            "AUTH_ENCRYPTION_SECRET",
            "PLATFORM_ADMIN_PASSWORD",
            "DEFAULT_USER_PASSWORD",
        )
        settings = {
            "PATH": os.environ["PATH"],
            "DATABASE_URL": database_url.replace("postgresql:", "postgresql+psycopg:"),
            "SSL_CERT_FILE": str(bundle),
            "SSRF_ALLOW_LOCALHOST": "true",
            "RATE_LIMITING_ENABLED": "false",
            "TOOL_RATE_LIMIT": "100000000",
            "TOOL_CONCURRENT_LIMIT": "1000",
            "LOG_LEVEL": "ERROR",
            "MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK": "false",
            **dict.fromkeys([*passwords, "BASIC_AUTH_PASSWORD"], _PASSWORD),
        }
        options = {"env": settings, "cwd": self.folder}
        command = [python, "-m", "uvicorn", "mcpgateway.main:app", "--port", port, "--no-access-log"]
        process = Process(self.stack, command, port, "/ready", SERVER_CORE, **options)
        issue = [
            python,
            "-m",
            "mcpgateway.utils.create_jwt_token",
            "--username",
            "admin@example.com",
            "--admin",
        ]
        token = subprocess.run(issue, capture_output=True, text=True, check=True, **options).stdout.split()[
            -1
        ]
        return process, token

    def registry(
        self, database_url: str | None = None, env: dict[str, str] | None = None, **settings: Any
    ) -> "Ours":
        return Ours(self, database_url or self.postgres.create_database(), settings, env)


_PASSWORD = secrets.token_urlsafe(40) + "aA1!"


class Ours(Process):
    """Default settings, so every check is on and a second person reviews."""

    def __init__(
        self, bench: Bench, database_url: str, settings: dict[str, Any], env: dict[str, str] | None = None
    ) -> None:
        port = free_port()
        data_dir = platformdirs.user_cache_path("skill-registry") / "benchmark-data"
        env = (env or {}) | environment(
            **{"database_url": database_url, "data_dir": data_dir, "embedding_model": None} | settings
        )
        super().__init__(
            bench.stack, [COMMAND, "serve", "--port", port], port, "/readyz", SERVER_CORE, env=env
        )
        self.admin = Client(self.url, "admin", ADMIN_TOKEN)
        self.agents: list[str] = []
        self.skills = 0
        self._executor_url = bench.executor.url
        self._author: Client | None = None

    @property
    def author(self) -> Client:
        self._author = self._author or Client(self.url, "author", self.principal("author", "author"))
        return self._author

    def principal(self, name: str, role: str, *grants: dict[str, Any]) -> str:
        created = self.admin.post("/v1/principals", json={"name": name, "roles": [role], "teams": ["shop"]})
        if grants:
            ok(self.admin.put(f"/v1/principals/{name}/grants", json={"grants": grants}))
        return ok(created, 201)["token"]

    def manifest(self, skill: str, **fields: Any) -> dict[str, Any]:
        return {
            "id": skill,
            "version": "1.0.0",
            "permission_level": "read",
            "description": DESCRIPTION,
            "when_to_use": topics(skill),
            "parameters": PARAMETERS,
            "output": OUTPUT,
            "executor": {"type": "http", "url": self._executor_url},
        } | fields

    def approve(self, manifests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Returns the id and version of each."""
        records = self._batch(self.author, "register", manifests)
        names = [{"id": record["id"], "version": record["version"]} for record in records]
        reviews = [
            name | {"decision": "approve", "source_hash": record["source_hash"]}
            for name, record in zip(names, records, strict=True)
        ]
        self._batch(self.admin, "review", reviews)
        return names

    def publish(self, manifests: list[dict[str, Any]]) -> None:
        self._batch(self.author, "publish", self.approve(manifests))

    def grow_to(self, skills: int, agents: int) -> None:
        """Each agent has grants of its own, which cover every `order_` skill."""
        self.publish([self.manifest(f"order_{number}") for number in range(self.skills, skills)])
        self.skills = skills
        for number in range(len(self.agents), agents):
            grants = ({"skills": "order_*"}, {"skills": f"team_{number}_*"})
            self.agents.append(self.principal(f"agent-{number}", "agent", *grants))

    def await_vectors(self) -> None:
        searcher = Client(self.url, "agent-0", self.agents[0])
        while ok(searcher.post("/v1/search", json={"query": "Where is my order?"}))["mode"] != "hybrid":
            time.sleep(1)

    def _batch(self, client: Client, action: str, items: list[Any]) -> list[dict[str, Any]]:
        results = []
        for start in range(0, len(items), 500):
            results += ok(
                client.post("/v1/batch", json={"action": action, "items": items[start : start + 500]})
            )["results"]
        if rejected := [result for result in results if result["status"] >= 400]:
            raise SystemExit(f"Rejected: {rejected[0]}")
        return [result["body"] for result in results]
