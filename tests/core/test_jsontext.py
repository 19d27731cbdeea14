from decimal import Decimal

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from skill_registry_server.core import jsontext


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
