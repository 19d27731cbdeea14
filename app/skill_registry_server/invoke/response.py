"""The one shape of answer, and its receipt."""

from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.access.keys import Keys
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import ErrorCode, FieldError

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
    def bare(cls, code: ErrorCode, message: str, invocation_id: str) -> "InvokeResponse":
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
        return self.code.status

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
