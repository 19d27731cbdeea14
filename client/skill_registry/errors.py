"""What the client and the command line raise."""

from typing import TYPE_CHECKING, Any, Self

from skill_registry import exact_json

if TYPE_CHECKING:
    import httpx


class RegistryError(Exception):
    """The base of this package's errors. `code` is stable, and the message is for people."""

    code = "client_error"


class Unreachable(RegistryError):
    """No response came from the registry."""

    code = "unreachable"


class Problem(RegistryError):
    """The registry returned an error. `body` is its whole response: an RFC 9457 problem, or a failed call."""

    def __init__(self, status: int, body: dict[str, Any]) -> None:
        super().__init__(status, body)
        self.status = status
        self.body = body
        self.code = str(body.get("code") or f"http_{status}")
        self.detail = str(body.get("detail") or body.get("message") or body.get("title") or self.code)
        self.errors: list[dict[str, str]] = body.get("errors") or []

    @classmethod
    def from_response(cls, response: "httpx.Response") -> Self:
        try:
            body = exact_json.loads(response.content)
        except ValueError:
            body = None
        if not isinstance(body, dict) or "code" not in body:
            status = f"{response.status_code} {response.reason_phrase}"
            body = {"detail": f"{response.url} answered {status}, and not as a registry does."}
        return cls(response.status_code, body)

    @property
    def field_errors(self) -> list[str]:
        """Each field error as text, with its pointer."""
        return [": ".join(filter(None, (each.get("pointer"), each.get("detail")))) for each in self.errors]

    @property
    def extra_field_errors(self) -> list[str]:
        """The field errors that `detail` does not already quote."""
        return [error for error in self.field_errors if error not in self.detail]

    def __str__(self) -> str:
        return "\n  ".join([self.detail, *self.field_errors])
