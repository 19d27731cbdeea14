"""What search reads of a manifest, and how much each part counts."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from skill_registry_server.manifest.lint.nodes import walk
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine.text import split_identifiers, terms

MAX_TEXTS = 32
MAX_TEXT_CHARACTERS = 2_000
MAX_INDEXED_CHARACTERS = 50_000

# The weight of a term in each field, in tenths of an occurrence.
ID, DESCRIPTION, TRIGGER, LABEL, PARAMETER_NAME, PARAMETER_TEXT, EXAMPLE = 15, 10, 10, 10, 10, 6, 4


def summary(manifest: Manifest) -> str:
    """The skill's id, description and parameter names, as one text."""
    nodes = islice(walk(manifest.parameters or {}), MAX_TEXTS)
    names = ", ".join(split_identifiers(node.name) for node in nodes if node.name)
    text = f"{split_identifiers(manifest.id.replace('-', ' '))}: {manifest.description} {names}"
    return text[:MAX_TEXT_CHARACTERS].rstrip()


def sample_requests(manifest: Manifest) -> list[str]:
    """The skill's triggers and example inputs."""
    return _truncated([*manifest.when_to_use, *(example.input for example in manifest.examples)])


def exclusions(manifest: Manifest) -> list[str]:
    return _truncated(manifest.when_not_to_use)


def texts(manifest: Manifest) -> list[str]:
    """Every text of a skill that gets a vector."""
    return [summary(manifest), *sample_requests(manifest), *exclusions(manifest)]


def term_counts(manifest: Manifest) -> Counter[str]:
    counts: Counter[str] = Counter()
    budget = MAX_INDEXED_CHARACTERS
    for weight, text in _fields(manifest):
        words, hints = terms(text[:budget])
        for term in (*words, *hints):
            counts[term] += weight
        budget -= len(text) + 1
        if budget <= 0:
            break
    return counts


def _fields(manifest: Manifest) -> Iterator[tuple[int, str]]:
    yield ID, manifest.id
    yield DESCRIPTION, manifest.description
    yield from ((LABEL, label) for label in (manifest.name, manifest.domain, *manifest.tags) if label)
    yield from ((TRIGGER, trigger) for trigger in manifest.when_to_use)
    yield from ((EXAMPLE, example.input) for example in manifest.examples)
    for node in walk(manifest.parameters or {}):
        yield PARAMETER_NAME, node.name
        yield PARAMETER_TEXT, node.description
        values = node.schema.get("enum", ())
        yield from ((PARAMETER_NAME, value) for value in values if isinstance(value, str))


def _truncated(items: list[str]) -> list[str]:
    return [text[:MAX_TEXT_CHARACTERS] for text in items[:MAX_TEXTS]]
