"""How the contract diff's CPU time grows when a schema is ten times the size."""

import time
from collections.abc import Callable

from skill_registry_server.contracts.changes import largest_bump
from skill_registry_server.contracts.schemas import ARGUMENTS, schema_changes
from skill_registry_server.validation.schema_graph import Schema


def record(fields: Schema) -> Schema:
    return {"type": "object", "properties": fields}


def fields(size: int, maximum: int) -> Schema:
    return record({f"field{n}": {"type": "integer", "maximum": maximum} for n in range(size)})


def enum(size: int, maximum: int) -> Schema:
    return record({"code": {"enum": [f"code{n}" for n in range(size + maximum)]}})


def recursion(size: int, maximum: int) -> Schema:
    def definition(n: int) -> Schema:
        links = {name: {"$ref": f"#/$defs/d{(n + 1) % size}"} for name in ("left", "right")}
        return record(links | {"value": {"type": "integer", "maximum": maximum if n == size - 1 else 1}})

    return record({"root": {"$ref": "#/$defs/d0"}}) | {"$defs": {f"d{n}": definition(n) for n in range(size)}}


def union(size: int, maximum: int) -> Schema:
    branches = [record({"kind": {"const": n}, "value": {"maximum": maximum}}) for n in range(size)]
    return record({"event": {"oneOf": [branch | {"required": ["kind"]} for branch in branches]}})


def measure(make: Callable[[int, int], Schema], size: int) -> float:
    old, new = make(size, 5), make(size, 9)
    started = time.process_time()
    bump = largest_bump(schema_changes(old, new, "parameters", ARGUMENTS))
    assert bump == "minor", bump
    return (time.process_time() - started) * 1000


if __name__ == "__main__":
    measure(fields, 1)
    for make, size in (fields, 500), (enum, 5000), (recursion, 200), (union, 50):
        small, large = measure(make, size), measure(make, size * 10)
        print(
            f"{make.__name__:10}{size:6}: {small:7.1f} ms   x10: {large:7.1f} ms   ratio {large / small:.1f}"
        )
