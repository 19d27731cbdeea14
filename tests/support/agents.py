"""Instruction skills to download, and the Node programs that agents' users run."""

import os
import subprocess
from pathlib import Path

from skill_registry.bundles.archives import pack
from tests.support.skipping import missing
from tests.support.world import ok, version_path

NODE_TOOLS = Path(__file__).parents[2] / ".node"
NODE_PATH = os.pathsep.join([str(NODE_TOOLS / "runtime" / "bin"), os.environ["PATH"]])
FILES = {
    "references/退货 #1 100%.md": "七天内可退。\n".encode(),
    "scripts/check.sh": b"#!/bin/sh\n",
    "assets/logo.png": b"\x89PNG\xff\x00",
}


def publish_folder(world, name="returns", body="Check the date first.\n", files=FILES, keys=""):
    header = f"---\nname: {name}\ndescription: Use when a customer wants to return something.\n{keys}---\n"
    archive = pack({"SKILL.md": (header + body).encode(), **files})
    record = world.approve(ok(world.author.post("/v1/bundles", content=archive), 201))
    return ok(world.author.post(f"{version_path(record)}/publish", json={}))


def files_in(folder):
    return {
        each.relative_to(folder).as_posix(): each.read_bytes() for each in folder.rglob("*") if each.is_file()
    }


def run_node_tool(name, *arguments, cwd):
    program = NODE_TOOLS / "node_modules" / ".bin" / name
    if not program.exists():
        missing(f"{name} (scripts/install-test-tools)")
    return run_node(program, *arguments, cwd=cwd)


def run_node(*arguments, cwd):
    environment = {"PATH": NODE_PATH, "HOME": str(cwd), "DISABLE_TELEMETRY": "1"}
    return subprocess.run(["node", *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
