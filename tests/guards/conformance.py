"""Sends odd requests as an admin with grants, and notes each response that the OpenAPI document does not allow."""

import copy
import json
import os
import re
from functools import cache

import schemathesis
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from skill_registry_server.api.application import rest_api
from tests.guards.table import Row, rows

EXAMPLES = int(os.environ.get("SKILL_REGISTRY_TEST_EXAMPLES", 5))
"""How many odd requests each row gets. For a long run, raise it and pass --timeout=0."""

_CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
_ADDRESSES = {"url", "executor", "issuer"}
# A skill's own failure, which earlier requests may have brought about.
_SKILL_ERROR = re.compile(r'"code":"(circuit_open|skill_disabled|invalid_output)"')


def confined(value, stand_in, field=None):
    """The same, with every address and host replaced by the test's own server."""
    if isinstance(value, dict):
        return {name: confined(each, stand_in, name) for name, each in value.items()}
    if isinstance(value, list):
        return [confined(each, stand_in, field) for each in value]
    if not isinstance(value, str) or value.startswith(f"{stand_in}/"):
        return value
    if field == "hosts":
        return "127.0.0.1"
    return f"{stand_in}/{value.replace('//', '')}" if field in _ADDRESSES or "//" in value else value


@cache
def operations():
    schemathesis.serializer.alias(["application/zip", "application/gzip"], "application/octet-stream")
    schema = schemathesis.openapi.from_dict(copy.deepcopy(rest_api().openapi()))
    return [result.ok() for result in schema.get_all_operations()]


def operation_of(row):
    for operation in operations():
        if row.matches(operation.method.upper(), operation.path.replace("{path}", "{path:path}")):
            return operation
    return None


def valid_requests():
    """Each row of the table with its operation, if the document has one."""
    return [(operation, row) for row in rows("rest") if (operation := operation_of(row))]


class Conformance:
    def __init__(self, world):
        self.world = world
        self.errors = {}
        self.served = set()
        """The operations that have succeeded at least once."""
        world.grant("admin", {"skills": "*", "max_level": "admin"})

    def send(self, operation, row, address, body, query=None):
        client = self.world.admin if "admin" in row.allowed else self.world.agent
        query, body = (confined(part, self.world.executor.url) for part in (query, body))
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        response = client.request(row.method, address, params=query, content=content)
        sent = f"{row.method} {response.url!s:.200} {content!a:.400}"
        if response.is_success:
            self.served.add(operation.label)
        if response.is_server_error and not _SKILL_ERROR.search(response.text):
            self.errors.setdefault(
                f"{operation.label} gave {response.status_code}", f"{sent} {response.text[:200]}"
            )
        self._validate(operation, response, sent)
        return response

    def check(self, response):
        """Validates the response to a request that the test has sent itself."""
        sent = Row("anyone", response.request.method, response.url.path)
        self._validate(operation_of(sent), response, sent)
        return response

    def _validate(self, operation, response, sent):
        try:
            operation.Case().validate_response(response, checks=_CHECKS)
        except FailureGroup as group:
            for failure in group.exceptions:
                self.errors.setdefault(
                    f"{operation.label}: {failure.title}", f"{sent} {failure.message[:400]}"
                )

    def report(self):
        return "\n".join(f"{error}\n    {example}" for error, example in self.errors.items())
