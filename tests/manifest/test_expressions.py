import pytest

from skill_registry_server.manifest.expressions.compiler import compile_expression


@pytest.mark.parametrize(
    "expression",
    [
        "&a",
        "[&a]",
        "{a: &b}",
        "a || &b",
        "not_null(&a)",
        "to_array(&a)",
        "map(&[&a], b)",
        "map(& &a, b)",
        "sort_by(&a, &b)",
        "sort_by(a, b)",
    ],
)
def test_an_ampersand_out_of_place_is_refused(expression):
    with pytest.raises(ValueError, match="`&`"):
        compile_expression(expression)


@pytest.mark.parametrize(
    "expression", [r'`"\ud800"`', r'`{"a": ["\udc00"]}`', r'{"\ud800": a}', r'map(&`"\ud800"`, a)']
)
def test_half_a_surrogate_pair_is_refused(expression):
    with pytest.raises(ValueError, match="surrogate"):
        compile_expression(expression)


def test_keys_and_whole_pairs_pass():
    expression = compile_expression(r'[map(&n, sort_by(a, &n)), max_by(a, &n).n, a && `"\ud83d\ude00"`]')
    assert expression.search({"a": [{"n": 2}, {"n": 1}]}) == [[1, 2], 2, "😀"]
