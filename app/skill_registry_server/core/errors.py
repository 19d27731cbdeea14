"""Refusals with a stable code. Each door renders them in its own protocol."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class FieldError:
    """One thing that is wrong, at a JSON Pointer into what was sent."""

    pointer: str
    detail: str

    def __str__(self) -> str:
        return f"{self.pointer}: {self.detail}" if self.pointer else self.detail


def pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


class RegistryError(Exception):
    status: ClassVar[int]
    code: str

    def __init__(
        self, detail: str, *, code: str | None = None, errors: Sequence[FieldError] = (), **extra: Any
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.errors = list(errors)
        self.extra = extra


class Malformed(RegistryError):
    status, code = 400, "malformed_request"


class Unauthenticated(RegistryError):
    status, code = 401, "unauthenticated"


class Forbidden(RegistryError):
    status, code = 403, "forbidden"


class NotFound(RegistryError):
    status, code = 404, "not_found"


class RequestTimeout(RegistryError):
    status, code = 408, "request_timeout"


class Conflict(RegistryError):
    status, code = 409, "conflict"


class TooLarge(RegistryError):
    status, code = 413, "too_large"


class Invalid(RegistryError):
    status, code = 422, "invalid_request"


class BadGateway(RegistryError):
    status, code = 502, "upstream_failed"


class Unavailable(RegistryError):
    status, code = 503, "unavailable"


class StartupError(RegistryError):
    """The server cannot start as it is set up."""

    status, code = 500, "cannot_start"
