"""Gitea, a real API with a Swagger 2.0 document, as a process."""

import os
import socket
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

from tests.support.agents import NODE_TOOLS
from tests.support.postgres import free_port
from tests.support.servers import eventually
from tests.support.skipping import missing

PROGRAM = NODE_TOOLS / "gitea" / "bin" / "gitea"
CONFIGURATION = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


class Gitea(NamedTuple):
    url: str
    user: str
    token: str


@contextmanager
def serving_gitea(folder):
    """Keeps its data in `folder`, and has one user, an administrator."""
    if not PROGRAM.exists():
        missing("Gitea (scripts/install-test-tools)")
    port, user = free_port(), "shop"
    (folder / "app.ini").write_text(CONFIGURATION.format(port=port))
    gitea = [PROGRAM, "--work-path", folder, "--config", folder / "app.ini"]
    environment = {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(folder)}

    def run(line):
        return subprocess.check_output([*gitea, *line.split()], env=environment, text=True)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    run("migrate")
    account = f"--username {user} --email {user}@example.com --random-password --must-change-password=false"
    run(f"admin user create --admin {account}")
    token = run(f"admin user generate-access-token --username {user} --scopes all --raw").split()[-1]
    with subprocess.Popen([*gitea, "web"], env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(is_listening, seconds=60)
            yield Gitea(f"http://127.0.0.1:{port}", user, token)
        finally:
            process.kill()
