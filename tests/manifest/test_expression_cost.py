import pytest

from skill_registry_server.manifest.expressions.compiler import compile_expression

TEN = "`[0,1,2,3,4,5,6,7,8,9]`"


@pytest.mark.parametrize(
    "expression",
    [
        "|".join(["[@,@]"] * 40),
        "input" + ".{a: @, b: @}" * 40,
        "|".join(["to_string([@])"] * 40),
        "|".join(["map(&[@,@], @)[]"] * 40),
        f"{TEN}[*].[" * 9 + "@" + "]" * 9,
        f"{TEN}[?" * 9 + "@" + "]" * 9,
        "join(input.separator, input.words)",
        "|".join(["a"] * 999),
    ],
    ids=lambda expression: expression[:30],
)
def test_what_could_outgrow_its_data_is_refused(expression):
    with pytest.raises(ValueError, match=r"simpler|fixed separator|too deep"):
        compile_expression(expression)


def test_everyday_expressions_pass():
    lines = "sort_by(lines[?n > `0` && contains(`[1, 2, 3]`, n)], &n)[:2].{sku: sku, n: to_string(n)}"
    expression = compile_expression(f"{lines} | {{skus: join(', ', [].sku), count: length(@)}}")
    data = {"lines": [{"sku": "b", "n": 2}, {"sku": "a", "n": 1}, {"sku": "c", "n": 9}]}
    assert expression.search(data) == {"skus": "a, b", "count": 2}
