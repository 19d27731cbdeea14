"""A TypeScript client that is generated from the API's document, with default options."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.agents import NODE_TOOLS, run_node, run_node_tool


@pytest.mark.external
def test_six_basic_calls_compile_and_run(world, tmp_path):
    shutil.copy(Path(__file__).with_name("client.ts"), tmp_path)
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "openapi.json").write_text(world.admin.get("/openapi.json").text)
    for command in (
        "openapi-typescript openapi.json --output schema.d.ts",
        "tsc --strict --module nodenext --target es2022 client.ts",
    ):
        ran = run_node_tool(*command.split(), cwd=tmp_path)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    world.executor.on("/find", {"copies": ["first", "second"]})
    tokens = {name: getattr(world, name).token for name in ("author", "reviewer", "agent")}
    arguments = json.dumps([world.url, f"{world.executor.url}/find", tokens])
    (tmp_path / "main.js").write_text(
        'import { releaseAndCall } from "./client.js";\n'
        f"console.log(JSON.stringify(await releaseAndCall(...{arguments})));"
    )
    ran = run_node("main.js", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == {
        "method": "POST",
        "approvers": ["reviewer"],
        "level": "read",
        "listed": "find_book",
        "found": "find_book",
        "code": "ok",
        "summary": "2 copies of Emma",
    }
