import json
from decimal import Decimal
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge


@settings(derandomize=True, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False).map(lambda number: float(int(number))))
def test_a_whole_number_has_one_digest_however_it_is_written(number):
    for wrap in (lambda n: n, lambda n: [n, 1], lambda n: {"b": "1.0.0", "a": n}):
        assert jsontext.digest(wrap(number)) == jsontext.digest(wrap(int(number)))


@settings(derandomize=True, deadline=None)
@given(st.from_regex(r"-?(0|[1-9][0-9]{0,19})\.[0-9]{1,20}([eE][-+]?[0-9]{1,3})?", fullmatch=True))
def test_a_number_is_a_float_unless_that_changes_it(text):
    assume(abs(Decimal(text).adjusted()) <= 1000)
    number = jsontext.decode(text)
    assert Decimal(jsontext.dumps(number)) == Decimal(text)
    assert isinstance(number, float) == (Decimal(repr(float(text))) == Decimal(text))


def test_a_decimal_has_one_digest_which_no_other_number_has():
    def digest(text):
        return jsontext.digest(jsontext.decode(f"[{text}, 2.0]"))

    assert digest("1.000000000000000001") == digest("10.000000000000000010e-1") != digest("1.0")
    assert digest("9007199254740993.0") == digest("9007199254740993") != digest("9007199254740992")
    assert digest("1e400") == digest("10.0E399") != digest("1e401")


def test_ordinary_numbers_have_the_canonical_form_of_the_first_release():
    value = jsontext.decode("[1.10, 2.0, 1e-7, 1e23, 0.30000000000000004, -0.0]")
    assert jsontext.canonical(value) == b"[1.1,2,1e-7,99999999999999991611392,0.30000000000000004,0]"


def test_large_integers_keep_their_digits():
    assert jsontext.digest(10**30) != jsontext.digest(10**30 + 1)


TRICKY_TEXT = st.lists(st.sampled_from(['"', "\\", "[", "]", "{", "}", ",", "1.0", "-0", "é"])).map("".join)
VALUES = st.recursive(
    TRICKY_TEXT | st.sampled_from([None, 7, 1.0, -0.0, -10.0, 2.5, 1e16, 1e-7]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TRICKY_TEXT, inner, max_size=4),
)


def depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(VALUES)
def test_the_canonical_form_is_that_of_release_0_1_0(value):
    whole = json.loads(json.dumps(value), parse_float=lambda n: int(f) if (f := float(n)).is_integer() else f)
    assert jsontext.canonical(value) == msgspec.json.encode(whole, order="sorted")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES, st.sampled_from([2, 3, 7, 1000]))
def test_a_value_and_its_depth_are_the_same_wherever_its_text_is_cut(value, part_bytes):
    text = f" {json.dumps([[value]], indent=1)} ".encode()
    with patch.object(jsontext, "_PART_BYTES", part_bytes):
        assert jsontext.encode(jsontext.parse(text, depth(value) + 2)) == jsontext.encode([[value]])
        with pytest.raises(TooLarge):
            jsontext.parse(text, depth(value) + 1)


@pytest.mark.parametrize("ending", [b"1,]", b"1] x", b'"\xff"]', b'"\\ud800"]', b"1e9999]", b"1"])
def test_a_large_text_that_is_broken_at_its_end_is_refused(ending):
    with pytest.raises(ValueError):
        jsontext.parse(b'["' + b"a" * 300_000 + b'",' + ending, 64)
