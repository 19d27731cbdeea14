"""The command line's way to the REST API."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from skill_registry import exact_json
from skill_registry.address import Address
from skill_registry.errors import Problem, RegistryError, Unreachable

if TYPE_CHECKING:
    import httpx

PAGE_SIZE = 500


def route(*segments: object) -> str:
    """A path under /v1, in which no value can reach another endpoint."""
    if "" in segments:
        raise RegistryError("A name is empty.")
    quoted = (quote(str(each), safe="") for each in segments)
    return "/v1/" + "/".join({".": "%2E", "..": "%2E%2E"}.get(each, each) for each in quoted)


class Connection:
    def __init__(self, address: Address, timeout: float | None = None) -> None:
        import httpx

        self.address = address
        self.http = httpx.Client(
            base_url=address.url,
            headers={"Authorization": f"Bearer {address.token}"},
            # By default, a call lasts as long as its skill's own timeout allows.
            timeout=httpx.Timeout(timeout, connect=timeout or 10),
            # A proxy named in the environment must not be handed the local admin's token.
            trust_env=not address.is_local,
            # Loading certificates takes longer than most commands, and plain HTTP uses none.
            verify=not address.url.startswith("http://"),
        )

    def send(self, method: str, path: str, **options: Any) -> "httpx.Response":
        """Takes httpx's options. Raises Problem unless the answer is a success."""
        import httpx

        if params := options.get("params"):
            options["params"] = {name: value for name, value in params.items() if value is not None}
        try:
            response = self.http.request(method, path, **exact_json.request_options(options))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(f"Cannot reach {self.address.url}: {error}. Is the registry running?") from None
        except httpx.RequestError as error:
            raise Unreachable(f"{self.address.url} gave no answer, and may have acted: {error}") from None
        if not response.is_success:
            raise Problem.from_response(response)
        return response

    def request(self, method: str, path: str, **options: Any) -> Any:
        response = self.send(method, path, **options)
        try:
            return exact_json.loads(response.content) if response.content else None
        except ValueError:
            raise RegistryError(f"{response.url} did not answer in JSON. Is it a registry?") from None

    def get(self, path: str, /, **params: Any) -> Any:
        return self.request("GET", path, params=params)

    def post(self, path: str, body: Any = None, /, **params: Any) -> Any:
        return self.request("POST", path, json={} if body is None else body, params=params)

    def put(self, path: str, body: Any, /, **params: Any) -> Any:
        return self.request("PUT", path, json=body, params=params)

    def delete(self, path: str, /, **params: Any) -> Any:
        return self.request("DELETE", path, params=params)

    def pages(self, path: str, /, **params: Any) -> Iterator[Any]:
        """Every item of a listing, fetched a page at a time."""
        params = {"limit": PAGE_SIZE, **params}
        while True:
            page = self.get(path, **params)
            yield from page["items"]
            if not page.get("next_cursor"):
                return
            params["cursor"] = page["next_cursor"]
