import pytest

from skill_registry_server.manifest.expressions.rules import (
    broken_rules,
    check_scope,
    context_data,
    evaluate,
    render_summary,
)
from skill_registry_server.manifest.model import Rule


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ("user_id", True),
        ("context.user_id == 'u1'", True),
        ("count", True),
        ("roles", False),
        ("absent", False),
        ("length(count) > `0`", False),
        ("user_id > `1`", False),
    ],
)
def test_rules_follow_jmespath_truth_and_break_on_errors(check, holds):
    rules = [Rule(check=check)]
    data = context_data({"user_id": "u1", "count": 0, "roles": []})
    assert broken_rules(rules, data) == ([] if holds else rules)


def test_a_summary_fills_its_placeholders_once():
    template = (
        "{{{arguments.q}}}: {length(result.rows[?n > `0`])} of {result.rows[*].n}{result.absent}{abs(result)}"
    )
    assert (
        render_summary(template, {"q": "{result}"}, {"rows": [{"n": 0}, {"n": 2}]})
        == "{{result}}: 1 of [0,2]"
    )


@pytest.mark.parametrize("expression", ["total", "@.total", "@ | total", "length(total[0].lines)"])
def test_a_name_that_is_never_there_is_refused_however_it_is_reached(expression):
    with pytest.raises(ValueError, match="`total` is never there"):
        check_scope(expression)
    check_scope(expression.replace("total", "result.total"))


def test_a_summary_stops_once_it_is_full():
    # Neither the end of the list nor a later placeholder could be written as JSON.
    data = {"rows": [*["é" * 97] * 100, object()], "rest": object()}
    summary = render_summary("{result.rows}{result.rest}", {}, data)
    assert summary == ("[" + f'"{"é" * 97}",' * 100)[:4000] + "…"


@pytest.mark.parametrize("wasteful", ["to_string([{0}])", "join('', [{0}])", "[{1}][]", "[{0}]"])
def test_an_expression_cannot_build_many_copies_of_large_data(wasteful):
    expression = wasteful.format(",".join(["a"] * 100), ",".join(["b"] * 100))
    assert evaluate(expression, {"a": "x", "b": [1]})
    with pytest.raises(ValueError, match="it builds more than"):
        evaluate(expression, {"a": "x" * 1_000_000, "b": [1] * 100_000})


def test_an_expression_may_pass_large_data_on():
    data = {"file": "x" * 14_000_000}
    assert (
        evaluate("{name: 'a', content: join('', ['data:', file])}", data)["content"] == "data:" + data["file"]
    )
