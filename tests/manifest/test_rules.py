import pytest

from skill_registry_server.manifest.expressions.rules import (
    broken_rules,
    check_scope,
    context_data,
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
