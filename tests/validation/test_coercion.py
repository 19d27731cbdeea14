"""Coercion, on random schemas and values that are garbled as models garble them."""

import json
import random
from copy import deepcopy

from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.schema_checks import inspect_schema
from tests.contracts.generated import document, value_near

NO_VALUE = [None, "", " ", "null", "None", "N/A", [], {}]


def garbled(rng, value):
    if (roll := rng.random()) < 0.1:
        return rng.choice(NO_VALUE)
    if roll < 0.3:
        return value.upper() if isinstance(value, str) else json.dumps(value)
    if isinstance(value, dict):
        return {name: garbled(rng, each) for name, each in value.items()}
    return [garbled(rng, each) for each in value] if isinstance(value, list) else value


def changes(sent, got, path=""):
    """The pointers at which two values differ. Fails unless each difference is one of spelling alone."""
    if isinstance(sent, dict) and isinstance(got, dict):
        assert got.keys() <= sent.keys()
        for name, each in sent.items():
            if name in got:
                yield from changes(each, got[name], f"{path}/{name}")
            else:
                assert each in NO_VALUE or json.loads(each) in NO_VALUE
                yield f"{path}/{name}"
    elif isinstance(sent, list) and isinstance(got, list):
        for index, pair in enumerate(zip(sent, got, strict=True)):
            yield from changes(*pair, f"{path}/{index}")
    elif repr(sent) != repr(got):
        if isinstance(got, str):
            assert str(sent).lower() == got.lower()
        else:
            list(changes(json.loads(sent), got))
        yield path


def test_nothing_is_lost_and_nothing_valid_changes():
    rng, coerced = random.Random(1), 0
    for _ in range(400):
        inner = document(rng)
        schema = {"type": "object", "properties": {"a": inner, "b": inner}, "$defs": inner.pop("$defs", {})}
        if not (validator := inspect_schema(schema).validator):
            continue
        checker = ArgumentChecker(schema)
        for _ in range(15):
            sent = {name: garbled(rng, value_near(rng, inner, schema)) for name in "ab"}
            checked = checker.check(given := deepcopy(sent))
            assert given == sent
            if checked.errors:
                assert not validator.is_valid(sent)
                continue
            changed = set(changes(sent, checked.arguments))
            assert validator.is_valid(checked.arguments)
            assert changed <= {note.pointer for note in checked.mended}
            for name, value in sent.items():
                if validator.is_valid({name: value}):
                    assert repr(checked.arguments[name]) == repr(value), (schema, sent)
            coerced += bool(changed)
    assert coerced > 300
