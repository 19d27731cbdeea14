"""What became of each step of a run, and how to tell the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skill_registry_server.calls.record import EXECUTOR_FAILURES
from skill_registry_server.core.errors import FieldError
from skill_registry_server.invoke.call import Effect
from skill_registry_server.invoke.failures import Failure
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.manifest.executors.composite import Step

_WORTH_PASSING_ON = frozenset(
    {
        "circuit_open",
        "overloaded",
        "skill_disabled",
        "database_unavailable",
        "invalid_context",
        "rate_limited",
    }
)
_MAY_BE_UNSENT = frozenset({"executor_failed", "invalid_arguments", "invalid_context", "skill_disabled"})
"""A run that stops with one of these, and had no effect, gives back its key and approval."""


@dataclass
class CompositeStopped(Exception):
    step: Step | None
    """None if every step has run, and the result is at fault."""
    code: str
    message: str
    answer: InvokeResponse | None = None
    """The step's, if its advice on repeating holds for the run."""
    errors: Sequence[FieldError] = ()


def _overall(done: list[str], unsure: list[str]) -> Effect:
    if done:
        return "yes"
    return "maybe" if unsure else "no"


def effect_of(answer: InvokeResponse) -> Effect:
    """Of a write. A step that is a composite itself reports its own steps when it fails."""
    if answer.code != "ok" and answer.data:
        return _overall(answer.data["took_effect"], answer.data["may_have_taken_effect"])
    if answer.code in ("ok", "invalid_output"):
        return "yes"
    return "maybe" if answer.code in EXECUTOR_FAILURES and not answer.retryable else "no"


class CompositeReport:
    def __init__(self, steps: list[Step]) -> None:
        self._steps: dict[str, dict[str, Any]] = {
            step.id: {"id": step.id, "status": "not_run", "effect": "no"} for step in steps
        }
        self._remarks: list[str] = []

    @property
    def steps(self) -> list[dict[str, Any]]:
        return list(self._steps.values())

    @property
    def effect(self) -> Effect:
        return _overall(self._with_effect("yes"), self._with_effect("maybe"))

    @property
    def remarks(self) -> str | None:
        """For a run that succeeded, so that the model does not take a skipped or failed write for done."""
        return " ".join(self._remarks) or None

    def remark(self, step: Step, what: str) -> None:
        self._remarks.append(f"The step {step.id} {what}")

    def skip(self, step: Step) -> None:
        self._steps[step.id]["status"] = "skipped"
        self.remark(step, "was skipped, as its condition did not hold.")

    def go_on(self, step: Step, answer: InvokeResponse) -> None:
        doubt = " It may have taken effect all the same." if self._steps[step.id]["effect"] == "maybe" else ""
        instead = f"{step.fallback.skill} was called instead" if step.fallback else "the run went on"
        self.remark(step, f"failed ({answer.code}), and {instead}.{doubt}")

    def note(self, step: Step, answer: InvokeResponse, effect: Effect) -> None:
        entry = self._steps[step.id]
        entry.update(status=answer.code, skill=answer.skill, invocation_id=answer.invocation_id)
        if effect != "no":
            entry["effect"] = effect

    def _with_effect(self, effect: Effect) -> list[str]:
        return [entry["id"] for entry in self.steps if entry["effect"] == effect]

    def failure(self, stop: CompositeStopped) -> Failure:
        """Only an executor's fault keeps a code that counts toward the composite's breaker."""
        done, unsure = self._with_effect("yes"), self._with_effect("maybe")
        harmless = not (done or unsure)
        passes = stop.code in EXECUTOR_FAILURES or (harmless and stop.code in _WORTH_PASSING_ON)
        said = [
            f"The step {stop.step.id} failed: {stop.message.rstrip('.')}." if stop.step else stop.message,
            done and f"These steps took effect, so do not repeat the call: {', '.join(done)}.",
            unsure and f"These steps may have taken effect: {', '.join(unsure)}.",
            harmless and "No step took effect.",
        ]
        retryable = stop.answer.retryable if stop.answer else stop.code == "executor_timeout"
        return Failure(
            stop.code if passes else "executor_rejected",
            " ".join(part for part in said if isinstance(part, str)),
            errors=stop.errors,
            data={
                "failed_step": stop.step and stop.step.id,
                "took_effect": done,
                "may_have_taken_effect": unsure,
                "steps": self.steps,
            },
            retryable=harmless and passes and retryable,
            sent=not (harmless and stop.code in _MAY_BE_UNSENT),
            retry_after=stop.answer.retry_after if stop.answer and harmless and passes else None,
        )
