from hypothesis import given, settings
from hypothesis import strategies as st

from app import jsontext


@settings(derandomize=True, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False).map(lambda number: float(int(number))))
def test_a_whole_number_has_one_digest_however_it_is_written(number):
    for wrap in (lambda n: n, lambda n: [n, 1], lambda n: {"b": "1.0.0", "a": n}):
        assert jsontext.digest(wrap(number)) == jsontext.digest(wrap(int(number)))


def test_large_integers_keep_their_digits():
    assert jsontext.digest(10**30) != jsontext.digest(10**30 + 1)
