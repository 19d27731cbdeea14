"""What a JMESPath expression reads."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from skill_registry_server.manifest.expressions.compiler import CHAINS, compile_expression

Path = tuple[str, ...]


@lru_cache(maxsize=4096)
def paths_read(expression: str) -> tuple[Path, ...]:
    """Each path from the root, as far as it is made of plain names. The empty path is the root itself."""
    return tuple(_paths(compile_expression(expression).parsed))


def plain_path(expression: str) -> Path | None:
    """The names in an expression that is nothing but `a.b.c`."""
    return _plain(compile_expression(expression).parsed)


def _plain(node: Any) -> Path | None:
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] in ("current", "identity"):
        return ()
    if node["type"] not in ("subexpression", "pipe"):
        return None
    parts = [_plain(child) for child in node["children"]]
    return None if None in parts else tuple(name for part in parts for name in part or ())


def _paths(node: Any) -> Iterator[Path]:
    if (path := _plain(node)) is not None:
        yield path
    elif node["type"] == "subexpression" and _plain(node["children"][0]) is not None:
        prefix: Path = ()
        for child in node["children"]:
            if (names := _plain(child)) is None:
                yield from (prefix + rest for rest in list(_paths(child)) or [()])
                return
            prefix += names
    elif node["type"] in CHAINS:
        yield from _paths(node["children"][0])
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"]:
            yield from _paths(child)
