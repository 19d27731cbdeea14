"""The one shape of answer, and its receipt."""

from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.access.keys import Keys
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError

STATUS = {
    "ok": 200,
    "approval_required": 202,
    "malformed_request": 400,
    "unauthenticated": 401,
    "approval_denied": 403,
    "identity_not_linked": 403,
    "no_mapped_group": 403,
    "skill_not_found": 404,
    "request_timeout": 408,
    "call_in_progress": 409,
    "version_withdrawn": 410,
    "too_large": 413,
    "invalid_request": 422,
    "invalid_arguments": 422,
    "invalid_context": 422,
    "idempotency_key_reused": 422,
    "executor_rejected": 424,
    "rate_limited": 429,
    "internal_error": 500,
    "executor_failed": 502,
    "invalid_output": 502,
    "outcome_unknown": 502,
    "circuit_open": 503,
    "skill_disabled": 503,
    "overloaded": 503,
    "database_unavailable": 503,
    "provider_unavailable": 503,
    "unavailable": 503,
    "executor_timeout": 504,
}
DONE = "Done."


@dataclass(slots=True)
class InvokeResponse:
    code: str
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
    def bare(cls, code: str, message: str, invocation_id: str) -> "InvokeResponse":
        """With nothing else filled in yet."""
        return cls(
            code,
            message,
            data=None,
            summary=None,
            retryable=False,
            errors=[],
            invocation_id=invocation_id,
            skill=None,
            version=None,
        )

    @property
    def status(self) -> int:
        return STATUS[self.code]

    def signed(self, keys: Keys) -> "InvokeResponse":
        self.receipt = ""
        self.receipt = keys.sign(b"receipt", jsontext.canonical(self))
        return self


def is_genuine(keys: Keys, answer: dict[str, Any]) -> bool:
    """Whether the receipt is this registry's, over exactly the answer's other fields."""
    receipt = answer.get("receipt")
    return isinstance(receipt, str) and keys.verify(
        b"receipt", jsontext.canonical({**answer, "receipt": ""}), receipt
    )
