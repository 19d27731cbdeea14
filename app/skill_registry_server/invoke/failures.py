"""The ways a call can fail. The pipeline turns each into an answer."""

from collections.abc import Sequence
from typing import Any

from skill_registry_server.core.errors import FieldError, RegistryError


class Failure(RegistryError):
    """Ends a call with this code. The message is for the model: what went wrong, and what to do."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        errors: Sequence[FieldError] = (),
        data: Any = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        approval_id: str | None = None,
        sent: bool = True,
        unreachable: bool = False,
        reply: Any = None,
    ) -> None:
        super().__init__(message, code=code, errors=errors)
        self.data = data
        self.retryable = self.code.retryable if retryable is None else retryable
        self.retry_after = retry_after
        self.approval_id = approval_id
        self.sent = sent
        """False if the request certainly never left."""
        self.unreachable = unreachable
        """The executor cannot be reached, whoever calls."""
        self.reply = reply
        """What the executor returned, for the call's record. The caller does not get it."""

    @property
    def message(self) -> str:
        return self.detail

    @property
    def had_no_effect(self) -> bool:
        return self.retryable or not self.sent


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
        unreachable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        message = f"The executor failed: {cause}."
        super().__init__(
            "executor_failed", message, sent=sent, unreachable=unreachable, retry_after=retry_after
        )
        self.cause = cause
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


def not_set_up(cause: str) -> Failure:
    message = f"The executor is not set up: {cause}."
    return Failure("executor_failed", message, retryable=False, sent=False, unreachable=True)


def out_of_resources(cause: str) -> Failure:
    """For the registry's own trouble, which counts against no skill."""
    return Failure("overloaded", f"Nothing was sent: {cause}. Try again shortly.", retry_after=1, sent=False)


def rate_limited(retry_after: float | None) -> Failure:
    message = "The executor is getting too many calls, and did not run this one. Try again later."
    return Failure("rate_limited", message, retry_after=retry_after)
