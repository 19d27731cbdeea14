"""A change, and the version step that it needs."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import Field

from skill_registry_server.core.model import Model
from skill_registry_server.core.semver import Version
from skill_registry_server.manifest.typos import is_typo


class VersionBump(StrEnum):
    NONE = "none"
    PATCH = "patch"
    MINOR = "minor"
    MAJOR = "major"

    @property
    def rank(self) -> int:
        return list(VersionBump).index(self)


class ContractChange(Model):
    step: VersionBump
    path: str = Field(description="Where, as in `parameters.lines[].sku`.")
    message: str
    proven: bool = Field(default=True, description="False if it counts as breaking for want of a proof.")
    before: str | None = Field(default=None, description="The old wording, where a text changed.")
    after: str | None = None


def largest_bump(changes: Iterable[ContractChange]) -> VersionBump:
    return max({change.step for change in changes}, key=lambda step: step.rank, default=VersionBump.NONE)


def smallest_after(version: Version, step: VersionBump) -> Version:
    """The first release after `version` that may make changes of that size."""
    if step is VersionBump.MAJOR and version.major > 0:
        return Version(version.major + 1, 0, 0, True, ())
    if step in (VersionBump.MAJOR, VersionBump.MINOR):
        return Version(version.major, version.minor + 1, 0, True, ())
    return Version(version.major, version.minor, version.patch + 1, True, ())


def series(version: Version) -> tuple[int, ...]:
    """What versions share when none may break another's callers: the major, and below 1.0.0 the minor."""
    return version[:1] if version.major else version[:2]


def reworded(path: str, old: str | None, new: str | None, subject: str = "") -> ContractChange:
    subject = subject or f"`{path}`"
    if old and new and is_typo(old, new):
        step, message = VersionBump.PATCH, f"{subject} has a typo mended."
    else:
        what = "reworded" if old and new else "added" if new else "removed"
        step, message = VersionBump.MINOR, f"{subject} was {what}."
    return ContractChange(step=step, path=path, message=message, before=old, after=new)
