import json

import pytest

from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import Invalid, TooLarge


def load(text):
    return load_document(text if isinstance(text, bytes) else text.encode(), 64)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("no", "no"),
        ("on", "on"),
        ("True", True),
        ("~", None),
        ("2026-03-31", "2026-03-31"),
        ("12:30", "12:30"),
        ("007", "007"),
        ("0x1F", "0x1F"),
        ("1_000", "1_000"),
        ("+8613800000000", "+8613800000000"),
        ("-12", -12),
        ("1.5e3", 1500.0),
        ("12345678901234567890123", 12345678901234567890123),
        ("'3'", "3"),
        ("!!str 3", "3"),
        ("查找发票 😀", "查找发票 😀"),
        ("a\u2028b\x85c", "a\u2028b\x85c"),
        ("{url: http://shop:1/a?b=c}", {"url": "http://shop:1/a?b=c"}),
        ("{200: a, true: b, 1.10: c}", {"200": "a", "true": "b", "1.10": "c"}),
        ("{version: 1.10}", {"version": "1.10"}),
        ("'\\u0000'", "\\u0000"),
    ],
)
def test_yaml_values_keep_their_meaning(written, value):
    loaded = load(f"key: {written}")["key"]
    assert (loaded, type(loaded)) == (value, type(value))


@pytest.mark.parametrize("text", ["a: |\n  一\n  二\nb: 1\n", '{\n\t"a": "一\\n二\\n",\n\t"b": 1\n}\n'])
def test_bom_and_crlf_change_nothing(text):
    assert load("\ufeff" + text.replace("\n", "\r\n")) == load(text) == {"a": "一\n二\n", "b": 1}


def test_json_keeps_long_integers_and_surrogate_pairs():
    assert load(json.dumps({"n": 10**25 + 1, "s": "😀"})) == {"n": 10**25 + 1, "s": "😀"}


def test_aliases_and_merge_keys_give_separate_copies():
    loaded = load("a: &a {x: [1], y: 2}\nb: &b {y: 3, z: 4}\nc: {z: 5, <<: [*a, *b]}\nd: *a\n---\n")
    assert loaded["c"] == {"x": [1], "y": 2, "z": 5}
    assert loaded["d"] == loaded["a"]
    assert loaded["d"]["x"] is not loaded["a"]["x"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: use when: asked\n", "line 2"),
        ("a:\n\tb: 1\n", "tabs"),
        ("a: 1\nb: 'open\nc: 2\n", "starts at line 2"),
        ('{"a": 1,\n "b": 5 0}', "broken JSON at line 2"),
        ("a: 1\nb: 2\na: 3\n", 'line 3: duplicate key "a"'),
        ("1: a\n'1': b\n", "duplicate key"),
        ('{"a": "}\\"",\n"x": {"a": 1,\n"\\u0061": 1}}', 'line 3: duplicate key "a"'),
        ("a: 1\nb: x\0", "line 2 holds a NUL"),
        ('a: "\\0"', "/a: holds a NUL"),
        ('{"a": ["\\u0000"]}', "/a/0: holds a NUL"),
        ('{"\\ud800": 1}', "surrogate"),
        ('{"a": "\\udc00"}', "surrogate"),
        ("a: 1\nb: \x07", "line 2 holds a control character"),
        ('{"a": NaN}', "finite"),
        ('{"a": 1e999}', "finite"),
        ("a: -.inf", "finite"),
        pytest.param("a: " + "9" * 5000, "put it in quotes", id="endless integer"),
        ("a: 1\nb: 发票".encode("gbk"), "line 2 is not UTF-8"),
        ("a: 1".encode("utf-16")[:-1], "UTF-8"),
        ("a: &a [*a]", "itself"),
        ("a: {<<: 1}", "merges a mapping"),
        ("a: {{name}}", "key must be text"),
        ("a: !!python/object/apply:print [1]", "tag"),
        ("a: !!int x", "tag"),
        ("a: 1\n---\nb: 2", "second document"),
    ],
)
def test_errors_name_the_cause(text, cause):
    with pytest.raises(Invalid) as raised:
        load(text)
    assert raised.value.code == "invalid_manifest"
    assert cause in raised.value.detail


def test_the_caller_chooses_the_code():
    with pytest.raises(Invalid) as raised:
        load_document(b"[", 64, code="invalid_request")
    assert raised.value.code == "invalid_request"


def aliases(levels, width):
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(levels))
    return "a0: &a0 x\n" + "".join(lines)


@pytest.mark.parametrize(
    "text",
    [aliases(30, 9), aliases(70, 1), "[" * 65 + "]" * 65, "[" * 10**6, "a: " + "[" * 10**6, "- " * 10**5],
    ids=["explosion", "deep by alias", "json", "endless json", "endless flow", "endless block"],
)
def test_too_much_is_refused(text):
    with pytest.raises(TooLarge):
        load(text)


def test_nesting_at_the_limit_is_read():
    assert load("- " * 64 + "1") == load("[" * 64 + "1" + "]" * 64)


@pytest.mark.parametrize("text", ['[1, "a,[{", 3, 4]', "- 1\n- a,[{\n- 3\n- 4"])
def test_values_are_counted_but_not_punctuation_in_text(text):
    assert load_document(text.encode(), 64, max_values=4) == [1, "a,[{", 3, 4]
    with pytest.raises(TooLarge, match="more than 3 values"):
        load_document(text.encode(), 64, max_values=3)
