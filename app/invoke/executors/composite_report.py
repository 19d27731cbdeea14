"""What became of each step of a run, and how to tell the model."""

from dataclasses import dataclass
from typing import Any, Literal

from app.invoke.answer import EXECUTOR_FAULTS, Answer, Failure
from app.manifest.executors.composite import Step

Effect = Literal["no", "maybe", "yes"]
_WORTH_PASSING_ON = frozenset(
    {"circuit_open", "overloaded", "skill_disabled", "database_unavailable", "invalid_context"}
)


@dataclass
class Stop(Exception):
    step: Step
    code: str
    message: str
    answer: Answer | None = None
    """The step's, if its advice on repeating holds for the run."""


def effect_of(answer: Answer) -> Effect:
    """Of a write. A step that is a composite itself reports its own steps when it fails."""
    if answer.code in ("ok", "invalid_output") or (answer.data and answer.data["took_effect"]):
        return "yes"
    if answer.data and answer.data["may_have_taken_effect"]:
        return "maybe"
    return "maybe" if answer.code in EXECUTOR_FAULTS and not answer.retryable else "no"


class Report:
    def __init__(self, steps: list[Step]) -> None:
        self._steps: dict[str, dict[str, Any]] = {
            step.id: {"id": step.id, "status": "not_run", "effect": "no"} for step in steps
        }

    @property
    def steps(self) -> list[dict[str, Any]]:
        return list(self._steps.values())

    def skip(self, step: Step) -> None:
        self._steps[step.id]["status"] = "skipped"

    def note(self, step: Step, answer: Answer, is_write: bool) -> None:
        entry = self._steps[step.id]
        entry.update(status=answer.code, skill=answer.skill, invocation_id=answer.invocation_id)
        if is_write and (effect := effect_of(answer)) != "no":
            entry["effect"] = effect

    def remarks(self) -> str | None:
        """For a run that succeeded, so that the model does not take a skipped write for done."""
        said = [
            f"The step {entry['id']} was skipped, as its condition did not hold."
            if entry["status"] == "skipped"
            else f"The step {entry['id']} failed ({entry['status']}), and the run went on."
            for entry in self.steps
            if entry["status"] != "ok"
        ]
        return " ".join(said) or None

    def failure(self, stop: Stop) -> Failure:
        """Only an executor's fault keeps a code that counts toward the composite's breaker."""
        done, unsure = ([s["id"] for s in self.steps if s["effect"] == effect] for effect in ("yes", "maybe"))
        harmless = not (done or unsure)
        passes = stop.code in EXECUTOR_FAULTS or (harmless and stop.code in _WORTH_PASSING_ON)
        said = [
            f"The step {stop.step.id} failed: {stop.message.rstrip('.')}.",
            done and f"These steps took effect, so do not repeat the call: {', '.join(done)}.",
            unsure and f"These steps may have taken effect: {', '.join(unsure)}.",
            harmless and "No step took effect.",
        ]
        retryable = stop.answer.retryable if stop.answer else stop.code == "executor_timeout"
        return Failure(
            stop.code if passes else "executor_rejected",
            " ".join(part for part in said if isinstance(part, str)),
            data={
                "failed_step": stop.step.id,
                "took_effect": done,
                "may_have_taken_effect": unsure,
                "steps": self.steps,
            },
            retryable=harmless and passes and retryable,
            retry_after=stop.answer.retry_after if stop.answer and harmless and passes else None,
        )
