"""Schemathesis on every operation. Its requests are also bent towards real things, to get past 404 and 422."""

from urllib.parse import parse_qsl

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.guards.conformance import EXAMPLES, Conformance, operations, valid_requests
from tests.guards.things import Things


def generated(operation):
    drawn = []
    modes = list(GenerationMode) if operation.body else [GenerationMode.POSITIVE]

    @seed(EXAMPLES)
    @settings(
        max_examples=EXAMPLES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(mode) for mode in modes]), st.sampled_from([2, 1, 2, 1, 0]))
    def draw(case, realism):
        drawn.append((case, realism))

    draw()
    return drawn


@pytest.fixture
def cases():
    """Drawn before the server starts: Hypothesis trips over a module that another thread is importing."""
    return {operation.label: generated(operation) for operation in operations()}


def test_no_generated_request_gets_a_500_or_a_reply_outside_the_document(cases, world):
    api, things = Conformance(world), Things(world)

    def send(operation, row, case, realism):
        """At realism 1 the path names real things; at 2 the valid request's fields are kept as well."""
        address, valid = row.filled(things)
        path, _, valid_query = address.partition("?")
        query = dict(case.query or {})
        body = case.body if isinstance(case.body, dict | list | str | int | float | bytes) else None
        if realism == 2:
            query |= parse_qsl(valid_query)
            body = body | valid if isinstance(body, dict) and isinstance(valid, dict) else valid
        if api.send(operation, row, path if realism else case.formatted_path, body, query).is_success:
            things.forget_used()

    for operation, row in valid_requests():
        for case, realism in [(operation.Case(), 2), *cases[operation.label]]:
            send(operation, row, case, realism)

    assert not api.errors, api.report()
    assert {operation.label for operation in operations()} - api.served == set()
