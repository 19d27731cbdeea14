"""A change to a skill's contract, and the version bump that it needs."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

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


PATCH, MINOR, MAJOR = VersionBump.PATCH, VersionBump.MINOR, VersionBump.MAJOR


class ContractChange(Model):
    step: VersionBump
    path: str = Field(description="Where, as in `parameters.lines[].sku`.")
    message: str
    proven: bool = Field(
        default=True,
        description="False if it counts as breaking only because compatibility could not be proven.",
    )
    before: str | None = Field(default=None, description="The old wording, where a text changed.")
    after: str | None = None


def largest_bump(changes: Iterable[ContractChange]) -> VersionBump:
    return max({each.step for each in changes}, key=lambda bump: bump.rank, default=VersionBump.NONE)


def smallest_after(version: Version, bump: VersionBump) -> Version:
    """The first release after `version` that may make changes of that size."""
    if bump is MAJOR and version.major > 0:
        return Version(version.major + 1, 0, 0, True, ())
    if bump in (MAJOR, MINOR):
        return Version(version.major, version.minor + 1, 0, True, ())
    return Version(version.major, version.minor, version.patch + 1, True, ())


def change(
    bump: VersionBump, path: str, predicate: str, *, subject: str = "", **fields: Any
) -> ContractChange:
    """A change whose message is `subject`, by default the path, followed by `predicate`."""
    subject = subject or f"`{path}`"
    return ContractChange(step=bump, path=path, message=f"{subject} {predicate}", **fields)


def text_change(path: str, old: str | None, new: str | None, subject: str = "") -> ContractChange:
    if old and new and is_typo(old, new):
        return change(PATCH, path, "has a typo fixed.", subject=subject, before=old, after=new)
    verb = "reworded" if old and new else "added" if new else "removed"
    return change(MINOR, path, f"was {verb}.", subject=subject, before=old, after=new)
