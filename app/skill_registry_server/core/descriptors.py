"""The process's limit on open files. Each call in flight holds two: its caller's socket and its executor's."""

import sys
from contextlib import suppress

LISTEN_BACKLOG = 8192
"""Connections that may wait to be accepted. The kernel may allow fewer."""
_ENOUGH = 65536


def descriptor_limit() -> int:
    if sys.platform == "win32":
        return _ENOUGH
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _ENOUGH if soft == resource.RLIM_INFINITY else soft


def raise_descriptor_limit() -> None:
    """Raise the soft limit, which is often 1,024, as far as the hard one allows."""
    if sys.platform == "win32":
        return
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, yet refuses a soft one above its own maximum.
    for wanted in (hard, _ENOUGH, 10240):
        with suppress(ValueError, OSError):
            if wanted > descriptor_limit():
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
