"""The ways a call can fail. The pipeline turns each into an answer."""

from collections.abc import Sequence
from typing import Any

from app.errors import Fault

_RETRYABLE = frozenset(
    {
        "approval_required",
        "call_in_progress",
        "circuit_open",
        "database_unavailable",
        "executor_failed",
        "executor_timeout",
        "overloaded",
        "rate_limited",
    }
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


def outcome_unknown(cause: str) -> Failure:
    return Failure(
        "outcome_unknown",
        f"The call was sent and may have taken effect: {cause}. Do not repeat it; check its effect first.",
    )
