"""Requests to the registry, as steps."""

from typing import Any

import httpx

from skill_registry import exact_json
from skill_registry.agent.steps import Steps
from skill_registry.errors import Problem, Unreachable

CONNECT_SECONDS = 5
ANSWER_SECONDS = 10


class Wire:
    def __init__(self, http: httpx.Client | httpx.AsyncClient, timeout: httpx.Timeout | None) -> None:
        self._http = http
        self.timeout = timeout
        """The program's own, which replaces the defaults."""

    def request(
        self, method: str, path: str, *, lasts: float = 0, wait: float = 0, **options: Any
    ) -> httpx.Request:
        """`lasts` extends the default timeout for slow work. `wait` extends any timeout, for a long poll."""
        timeout = httpx.Timeout(
            self.timeout or httpx.Timeout(lasts + ANSWER_SECONDS, connect=CONNECT_SECONDS, pool=None)
        )
        if timeout.read is not None:
            timeout.read += wait
        return self._http.build_request(method, path, timeout=timeout, **exact_json.request_options(options))

    def send(self, method: str, path: str, **options: Any) -> Steps[httpx.Response]:
        """For requests that are safe to repeat. Raises Unreachable, or Problem for a refusal."""
        request = self.request(method, path, **options)
        try:
            try:
                response: httpx.Response = yield request
            except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                # A kept-alive connection that the other side had closed.
                response = yield request
        except httpx.RequestError as error:
            raise Unreachable(f"No answer from {self._http.base_url}: {error!r}") from None
        if not response.is_success and response.status_code != httpx.codes.NOT_MODIFIED:
            raise Problem.from_response(response)
        return response

    def json(self, method: str, path: str, **options: Any) -> Steps[Any]:
        return decode((yield from self.send(method, path, **options)))


def decode(response: httpx.Response) -> Any:
    try:
        return exact_json.loads(response.content)
    except ValueError:
        raise Unreachable(f"{response.url} did not answer in JSON. Is it a registry?") from None


def is_outage(error: Unreachable | Problem) -> bool:
    return isinstance(error, Unreachable) or error.status >= 500 or error.status == 429
