"""The response to a call, which has one shape for success and failure, and its signed receipt."""

from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.access.keys import Keys
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import ErrorCode, FieldError, RegistryError

DONE = "Done."


@dataclass(slots=True)
class InvokeResponse:
    code: ErrorCode
    message: str
    data: Any
    summary: str | None
    retryable: bool
    errors: list[FieldError]
    invocation_id: str
    skill: str | None
    version: str | None
    mended: list[FieldError] = field(default_factory=list)
    fallback: str | None = None
    deprecation: str | None = None
    approval_id: str | None = None
    retry_after: int | None = None
    receipt: str = ""

    @classmethod
    def of_error(
        cls, error: RegistryError, invocation_id: str, skill: str | None = None, version: str | None = None
    ) -> "InvokeResponse":
        return cls(
            error.code, error.detail, None, None, error.retryable, error.errors, invocation_id, skill, version
        )

    @property
    def status(self) -> int:
        return self.code.status

    def signed(self, keys: Keys) -> "InvokeResponse":
        self.receipt = ""
        self.receipt = keys.sign(b"receipt", jsontext.canonical(self))
        return self


def is_genuine(keys: Keys, response: dict[str, Any]) -> bool:
    """Whether the receipt is this registry's, over exactly the response's other fields."""
    receipt = response.get("receipt")
    return isinstance(receipt, str) and keys.verify(
        b"receipt", jsontext.canonical({**response, "receipt": ""}), receipt
    )
