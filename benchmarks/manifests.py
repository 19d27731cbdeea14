"""CPU time to read a manifest and to check arguments, beside the bare parser and validator."""

import json
import time
from collections.abc import Callable

import yaml

from skill_registry_server.core.documents import load_document
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.validator import Validator


def microseconds(action: Callable[[], object]) -> float:
    runs, start = 0, time.process_time()
    while (spent := time.process_time() - start) < 0.3:
        for _ in range(batch := runs + 1):
            action()
        runs += batch
    return spent / runs * 1e6


def compare(name: str, ours: Callable[[], object], bare: Callable[[], object]) -> None:
    cost = microseconds(ours)
    print(f"{name:<38}{cost:>12.1f} µs{cost / microseconds(bare):>8.1f} x bare")


def measure(count: int) -> None:
    fields = {
        f"field_{n}": {"type": "integer", "default": n, "description": "A count."} for n in range(count)
    }
    schema = {"type": "object", "properties": fields}
    document = {"id": "count", "version": "1.0.0", "description": "Counts.", "parameters": schema}
    as_json, as_yaml = json.dumps(document).encode(), yaml.safe_dump(document).encode()
    checker, validator = ArgumentChecker(schema), Validator(schema)
    valid = dict.fromkeys(fields, 1)
    coercible = valid | {"field_0": "1"}

    def read(content: bytes) -> str:
        return source_hash(parse_manifest(load_document(content, 64)).manifest)

    print(f"{count} parameters")
    compare("  read and hash JSON", lambda: read(as_json), lambda: json.loads(as_json))
    compare("  read and hash YAML", lambda: read(as_yaml), lambda: yaml.load(as_yaml, yaml.CSafeLoader))
    compare("  check valid arguments", lambda: checker.check(valid), lambda: validator.is_valid(valid))
    compare("  coerce one argument", lambda: checker.check(coercible), lambda: validator.is_valid(valid))


if __name__ == "__main__":
    measure(5)
    measure(5000)
