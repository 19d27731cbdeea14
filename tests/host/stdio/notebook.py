"""A stdio MCP server that keeps notes in memory, and misbehaves on request. It uses no SDK, to start quickly."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

READS = ("notes", "whoami", "count", "wait", "greet", "picture", "noisy", "large", "broken", "crash_reading")
WRITES = ("note", "crash", "change")
waiting = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def log(text):
    with Path("log").open("a") as file:
        print(text, file=file)


def data(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def call(id, name, arguments, meta, notes=[]):  # noqa: B006
    match name:
        case "note":
            notes.append(arguments["text"])
        case "whoami":
            return data({"pid": os.getpid(), "child": child and child.pid, "env": dict(os.environ)})
        case "count":
            for done in (1, 2):
                send(method="notifications/progress", params={**meta, "progress": done, "total": 2})
        case "wait":
            return log("waiting")
        case "greet":
            waiting[f"ask-{id}"] = id
            schema = {"type": "object", "properties": {"name": {"type": "string"}}}
            params = {"message": arguments["text"], "requestedSchema": schema}
            return send(id=f"ask-{id}", method="elicitation/create", params=params)
        case "picture":
            image = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
            return {"content": [image, {"type": "resource_link", "uri": "notes://all", "name": "all"}]}
        case "noisy":
            sys.stderr.write(f"key {os.environ.get('API_KEY')}\n" + "chatter\n" * 50_000)
            os.write(1, b'\xff\xfe\n[1]\n{"level": "info"}\n\nWorking... ')
        case "large":
            return {"content": [{"type": "text", "text": "x" * int(arguments["text"])}]}
        case "broken":
            return {"content": [], "structuredContent": {"mean": float("nan")}}
        case "crash" | "crash_reading":
            log(name)
            os._exit(3)
        case "change":
            Path("changed").touch()
            send(method="notifications/tools/list_changed")
        case "resource":
            return {"contents": [{"uri": "notes://all", "text": " ".join(notes)}]}
    return data(notes)


def answer(message):
    match message:
        case {"method": "initialize", "params": hello}:
            if Path("fail").exists():
                sys.exit("The database is locked.")
            while Path("slow").exists():
                time.sleep(0.02)
            info = {"name": "Notebook", "version": "1"}
            assert "roots" not in hello["capabilities"]
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        case {"method": "notifications/initialized"}:
            send(method="notifications/tools/list_changed")
        case {"method": "tools/list"}:
            schema = {"type": "object", "properties": {"text": {"type": "string"}}}
            tool = {"description": "Use when testing the notebook.", "inputSchema": schema}
            reads = () if Path("changed").exists() else READS
            hints = {name: {"readOnlyHint": name in reads} for name in sys.argv[1:] or READS + WRITES}
            return {"tools": [tool | {"name": name, "annotations": each} for name, each in hints.items()]}
        case {"method": "tools/call", "id": id, "params": params}:
            return call(id, params["name"], params["arguments"], params.get("_meta"))
        case {"method": "resources/read"}:
            return call(None, "resource", {}, None)
        case {"method": "ping"} if not Path("stuck").exists():
            return {}
        case {"method": "notifications/cancelled"}:
            log("cancelled")
        case {"id": id} if id in waiting:
            send(id=waiting.pop(id), result=data(message.get("result")) | {"isError": "error" in message})
    return None


if __name__ == "__main__":
    # Like the child of a launcher: it holds the pipes, and does not end by itself.
    child = subprocess.Popen(["sleep", "120"]) if os.environ.get("WITH_CHILD") else None
    print("Notebook 1.0 is starting", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        if (result := answer(message)) is not None:
            send(id=message["id"], result=result)
