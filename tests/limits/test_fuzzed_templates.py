"""A template or expression is refused at registration, or else fails only in the way that its caller expects."""

from contextlib import suppress

import pytest

from skill_registry_server.core.errors import Invalid
from skill_registry_server.manifest.expressions import templates
from skill_registry_server.manifest.expressions.rules import broken_rules, render_summary
from skill_registry_server.manifest.parsing.parser import parse_manifest
from tests.limits.test_fuzzed_readers import ROUNDS, damaged_bytes

pytestmark = pytest.mark.filterwarnings("ignore:deprecated string literal syntax")

PIECES = [
    piece.encode()
    for piece in [
        "{",
        "}",
        "{{",
        "}}",
        "{%",
        "%}",
        "[",
        "]",
        "(",
        ")",
        ".",
        "|",
        "&",
        "`",
        "'",
        '"',
        "*",
        "@",
        "?",
        ",",
        ":",
        "0",
        "-1",
        "==",
        "||",
        "length",
    ]
]
ARGUMENTS = {"name": "Zoë", "lines": [{"sku": "A", "count": 2}, {"sku": None, "count": 10**30}]}


def registered(original, fields):
    """The manifests that registration accepts, of those with a damaged copy of the text."""
    base = {"id": "get_a", "version": "1.0.0", "description": "Use for a.", "permission_level": "read"}
    base |= {"parameters": {"name": "string", "lines": "array"}, "executor": {"url": "http://a.invalid"}}
    accepted = []
    for text in damaged_bytes(original.encode(), PIECES, 5 * ROUNDS):
        with suppress(Invalid):
            accepted.append(parse_manifest(base | fields(text.decode(errors="ignore"))).manifest)
    assert len(accepted) > 10
    return accepted


def test_summaries():
    summary = "{arguments.name} has {length(result.lines[?count > `1`])}: {join(', ', result.lines[].sku)}"
    for manifest in registered(summary, lambda text: {"summary": text}):
        assert isinstance(render_summary(manifest.summary, ARGUMENTS, ARGUMENTS), str)


def test_postconditions():
    rule = "sum(result.lines[].count) > `0` && max_by(result.lines, &count).sku != arguments.name"
    for manifest in registered(rule, lambda text: {"postconditions": [text]}):
        broken = broken_rules(manifest.postconditions, {"arguments": ARGUMENTS, "result": ARGUMENTS})
        assert broken in ([], manifest.postconditions)


def test_prompts():
    prompt = (
        "For {{ name }}:{% for line in lines %}{% if line.count > 1 %} {{ line.sku }}{% endif %}{% endfor %}"
    )
    for manifest in registered(prompt, lambda text: {"executor": {"type": "prompt", "template": text}}):
        with suppress(ValueError):
            assert isinstance(templates.render(manifest.executor.template, ARGUMENTS, {}), str)
