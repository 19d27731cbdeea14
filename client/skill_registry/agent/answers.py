"""Makes an `Answer` of a response, or of a failure to get one."""

from contextlib import suppress
from typing import Any

import httpx

from skill_registry import exact_json
from skill_registry.agent.models import Answer
from skill_registry.errors import Problem, Unreachable


def read_answer(response: httpx.Response, key: str | None) -> Answer:
    body: Any = None
    with suppress(ValueError):
        body = exact_json.loads(response.content)
    if isinstance(body, dict) and isinstance(body.get("code"), str):
        return Answer.from_json(response.status_code, body, key)
    if response.is_client_error or response.is_redirect:
        problem = Problem.from_response(response)
        return Answer.from_json(problem.status, {"code": problem.code, "message": problem.detail}, key)
    raise Unreachable(f"a proxy answered {response.status_code}")


def local_error(code: str, message: str, key: str | None = None, *, retryable: bool = False) -> Answer:
    return Answer.from_json(0, {"code": code, "message": message, "retryable": retryable}, key)
