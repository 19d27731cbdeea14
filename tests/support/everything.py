"""MCP's reference server, server-everything, as a process."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.agents import NODE_PATH, NODE_TOOLS
from tests.support.postgres import free_port
from tests.support.servers import eventually
from tests.support.skipping import missing

PROGRAM = NODE_TOOLS / "node_modules" / ".bin" / "mcp-server-everything"
# It has no option for its address, and would listen on all.
LOOPBACK_ONLY = (
    "data:text/javascript,import {Server} from 'node:net'; const {listen} = Server.prototype;"
    "Server.prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready) }"
)


@contextmanager
def serving_everything():
    if not PROGRAM.exists():
        missing("server-everything (scripts/install-test-tools)")
    port = free_port()
    command = ["node", "--import", LOOPBACK_ONLY, PROGRAM, "streamableHttp"]
    environment = {"PATH": NODE_PATH, "PORT": str(port)}

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(is_listening)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()
