"""A change, and the version step that it needs."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import Field

from skill_registry_server.core.model import Model
from skill_registry_server.core.semver import Version
from skill_registry_server.manifest.typos import is_typo


class Step(StrEnum):
    NONE = "none"
    PATCH = "patch"
    MINOR = "minor"
    MAJOR = "major"

    @property
    def rank(self) -> int:
        return list(Step).index(self)


class Change(Model):
    step: Step
    path: str = Field(description="Where, as in `parameters.lines[].sku`.")
    message: str
    proven: bool = Field(default=True, description="False if it counts as breaking for want of a proof.")
    before: str | None = Field(default=None, description="The old wording, where a text changed.")
    after: str | None = None


def largest_step(changes: Iterable[Change]) -> Step:
    return max({change.step for change in changes}, key=lambda step: step.rank, default=Step.NONE)


def smallest_after(version: Version, step: Step) -> Version:
    """The first release after `version` that may make changes of that size."""
    if step is Step.MAJOR and version.major > 0:
        return Version(version.major + 1, 0, 0, True, ())
    if step in (Step.MAJOR, Step.MINOR):
        return Version(version.major, version.minor + 1, 0, True, ())
    return Version(version.major, version.minor, version.patch + 1, True, ())


def series(version: Version) -> tuple[int, ...]:
    """What versions share when none may break another's callers: the major, and below 1.0.0 the minor."""
    return version[:1] if version.major else version[:2]


def reworded(path: str, old: str | None, new: str | None, subject: str = "") -> Change:
    subject = subject or f"`{path}`"
    if old and new and is_typo(old, new):
        step, message = Step.PATCH, f"{subject} has a typo mended."
    else:
        what = "reworded" if old and new else "added" if new else "removed"
        step, message = Step.MINOR, f"{subject} was {what}."
    return Change(step=step, path=path, message=message, before=old, after=new)
