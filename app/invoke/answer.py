"""The one shape of answer, and the ways a call can fail."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from app import jsontext
from app.access.keys import Keys
from app.calls.record import EXECUTOR_FAULTS as EXECUTOR_FAULTS
from app.errors import Fault

STATUS = {
    "ok": 200,
    "approval_required": 202,
    "malformed_request": 400,
    "unauthenticated": 401,
    "approval_denied": 403,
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
    "executor_failed": 502,
    "invalid_output": 502,
    "outcome_unknown": 502,
    "circuit_open": 503,
    "skill_disabled": 503,
    "overloaded": 503,
    "database_unavailable": 503,
    "executor_timeout": 504,
}
DONE = "Done."
_RETRYABLE = frozenset(
    {"call_in_progress", "rate_limited", "circuit_open", "overloaded", "database_unavailable"}
    | {"executor_failed", "executor_timeout", "approval_required"}
)


@dataclass(slots=True)
class Answer:
    code: str
    message: str
    data: Any
    summary: str | None
    retryable: bool
    errors: list[Fault]
    invocation_id: str
    skill: str | None
    version: str | None
    mended: list[Fault] = field(default_factory=list)
    fallback: str | None = None
    deprecation: str | None = None
    approval_id: str | None = None
    retry_after: int | None = None
    receipt: str = ""

    @property
    def status(self) -> int:
        return STATUS[self.code]

    def signed(self, keys: Keys) -> "Answer":
        self.receipt = ""
        self.receipt = keys.sign(b"receipt", jsontext.canonical(self))
        return self


def is_genuine(keys: Keys, answer: dict[str, Any]) -> bool:
    """Whether the receipt is this registry's, over exactly the answer's other fields."""
    receipt = answer.get("receipt")
    return isinstance(receipt, str) and keys.verify(
        b"receipt", jsontext.canonical({**answer, "receipt": ""}), receipt
    )


class Failure(Exception):
    """Ends a call with this code. The message is for the model: what went wrong, and what to do."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        errors: Sequence[Fault] = (),
        data: Any = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        approval_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.errors = list(errors)
        self.data = data
        self.retryable = code in _RETRYABLE if retryable is None else retryable
        self.retry_after = retry_after
        self.approval_id = approval_id


class AttemptFailure(Failure):
    """Trouble in reaching an executor. Whether to try again, and what it means for a write, is decided later."""

    def __init__(
        self,
        cause: str,
        *,
        sent: bool = True,
        in_doubt: bool = False,
        transient: bool = False,
        dropped: bool = False,
    ) -> None:
        super().__init__("executor_failed", f"The executor failed: {cause}.")
        self.cause = cause
        self.sent = sent
        self.in_doubt = in_doubt
        """It may have done the work."""
        self.transient = transient
        """Another attempt may go better."""
        self.dropped = dropped
        """The connection ended, as a kept-alive one does when the executor has closed it."""
