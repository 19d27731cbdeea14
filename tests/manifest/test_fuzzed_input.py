"""Whatever is sent, only a RegistryError may escape, and what is accepted can be stored and read back."""

import random
from copy import deepcopy

import pytest

from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.core.jsontext import decode, encode
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.schema_graph import APPLICATORS, REFERENCES
from skill_registry_server.validation.validator import Validator

SEED = b"""\
id: find_book
version: 1.0.0
description: |
  Finds a book.
permission_level: read
parameters:
  type: object
  properties:
    a: &text {type: string, pattern: "^x", default: x}
    b: {anyOf: [{type: integer}, {$ref: "#/$defs/c"}]}
  $defs:
    c: {type: object, properties: {a: {enum: [x, 1]}, b: {items: {type: boolean}}}}
output: [{name: title, <<: *text}]
context: {user: string}
examples: [{input: Emma, output: {a: x}}]
requires: [user]
postconditions: [{check: result.title}]
summary: "Found {result.title}"
health: {arguments: {b: 1}}
dependencies: {skills: {other: ^1.0}}
executor: {url: "http://library.example/find"}
"""
PIECES = [*(bytes([byte]) for byte in b"\0\xff\t\r\n :-?[]{},#&*!|>'\"%\\0."), b"<<: ", b"*text", b"---\n"]
KEYS = sorted(
    {*APPLICATORS, *REFERENCES, *Manifest.model_fields}
    | {"type", "required", "enum", "const", "default", "pattern", "$id", "$schema", "$anchor", "a", "b", ""}
)
SCALARS = [None, True, False, 0, -1, 1.5, 10**400, "", "x", "X", "1", "true", "[1]", '{"a": "X"}', "object"]
SCALARS += ["#", "#/$defs/c", "#/properties", "http://[", "(", "{", "composite", "mcp", "a", "书"]


def any_value(rng, keys, depth=2):
    shape = rng.randrange(4 if depth else 1)
    children = [any_value(rng, keys, depth - 1) for _ in range(rng.randrange(3) if shape > 1 else 0)]
    if shape < 2:
        return rng.choice(SCALARS)
    return children if shape == 2 else {rng.choice(keys): child for child in children}


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


def accepted(read):
    try:
        manifest = read().manifest
    except RegistryError as raised:
        encode([raised.detail, raised.errors])
        return None
    again = parse_manifest(decode(encode(manifest.document()))).manifest
    assert source_hash(again) == source_hash(manifest)
    return manifest


@pytest.mark.parametrize("seed", range(2))
def test_damaged_text(seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(750):
        text = bytearray(SEED)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.randrange(4)] = rng.choice(PIECES)
        outcomes.add(accepted(lambda text=text: parse_manifest(load_document(bytes(text), 64))) is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(2))
def test_damaged_structure_and_any_arguments(seed):
    rng, original, passed = random.Random(seed), load_document(SEED, 64), 0
    for _ in range(1000):
        document = deepcopy(original)
        for _ in range(rng.randint(1, 2)):
            target = rng.choice(list(containers(document)))
            if isinstance(target, list):
                target.append(any_value(rng, KEYS))
            else:
                target[rng.choice(rng.choice([KEYS, list(target) or KEYS]))] = any_value(rng, KEYS)
        if (manifest := accepted(lambda document=document: parse_manifest(document))) and manifest.parameters:
            checker, validator = ArgumentChecker(manifest.parameters), Validator(manifest.parameters)
            for _ in range(10):
                checked = checker.check({rng.choice("ab"): any_value(rng, "ab")})
                if not checked.errors:
                    passed += 1
                    assert validator.is_valid(checked.arguments)
    assert passed
