"""What a skill's process is given, and what is kept from it."""

import ctypes
import os
import re
import site
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from skill_registry.errors import RegistryError

_HARMLESS = ("PATH", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "SYSTEMROOT")
# What npx and uvx need to download a server, in either case.
_FOR_DOWNLOADS = re.compile(
    r"(HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|TMPDIR|XDG_[A-Z]+_(HOME|DIR)"
    r"|NPM_CONFIG_(REGISTRY|CACHE|PREFIX|OFFLINE)|UV_(DEFAULT_INDEX|INDEX_URL|CACHE_DIR|OFFLINE|NATIVE_TLS)",
    re.IGNORECASE,
)
# Thread pools do not survive a fork, and reserve memory for every core.
_SINGLE_THREADED = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_OWN_PREFIX = "SKILL_REGISTRY_"
_PR_SET_DUMPABLE = 4


@dataclass(frozen=True)
class ProcessLimits:
    memory_mib: int = 512
    variables: dict[str, str] = field(default_factory=dict)

    def environment(self, scratch: Path) -> dict[str, str]:
        inherited = {name: os.environ[name] for name in _HARMLESS if name in os.environ}
        folders = {"HOME": str(scratch), "TMPDIR": str(scratch)}
        return inherited | _python_path() | _SINGLE_THREADED | folders | self.variables


def servers_environment() -> dict[str, str]:
    """What a stdio server inherits: the variables that MCP clients pass on, and those that downloads need."""
    from mcp.client.stdio import get_default_environment

    names = [name for name in os.environ if name in _HARMLESS or _FOR_DOWNLOADS.fullmatch(name)]
    return get_default_environment() | {name: os.environ[name] for name in names}


def host_variable(name: str) -> str | None:
    """The value of one of the host's variables, to pass on."""
    if name.startswith(_OWN_PREFIX):
        raise RegistryError(f"{name} is the host's own, and is never passed to a skill.")
    return os.environ.get(name)


def forwarded_variables(names: Iterable[str]) -> dict[str, str]:
    variables = {}
    for name in names:
        if (value := host_variable(name)) is None:
            raise RegistryError(
                f"--env takes the name of a variable that is set; {name.split('=')[0]} is not."
            )
        variables[name] = value
    return variables


def authors_environment() -> dict[str, str]:
    """The environment for importing functions on their author's machine, where they may need its settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_OWN_PREFIX)}
    return kept | _python_path()


def python_command(module: str) -> list[str]:
    """The command that starts a worker module.

    It has no working folder on the path, no bytecode beside the code, and no buffer to lose or to fork.
    """
    return [sys.executable, "-PBu", "-Xutf8", "-m", f"skill_registry_server.host.worker.{module}"]


def hide_from_children() -> None:
    """Stop skills from reading this process's environment and memory, which Linux allows within one user."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def _python_path() -> dict[str, str]:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [str(Path(each).resolve()) for each in entries if each]
    # Packages installed with `pip --user` are found through HOME, which a skill does not inherit.
    return {"PYTHONPATH": os.pathsep.join(folders), "PYTHONUSERBASE": site.getuserbase()}
