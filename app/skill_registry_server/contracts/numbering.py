"""Checks that a version's number is a large enough bump for what it changes."""

from collections.abc import Collection, Iterable
from functools import cache

from skill_registry_server.contracts.changes import MAJOR, ContractChange, largest_bump, smallest_after
from skill_registry_server.contracts.manifests import diff_manifests
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.semver import Version
from skill_registry_server.manifest.model import Manifest

MAX_CHANGES_IN_MESSAGE = 5
MAX_CHANGES_LISTED = 100


def _series(version: Version) -> tuple[int, ...]:
    """The prefix that compatible versions share: the major, and below 1.0.0 also the minor."""
    return version[:1] if version.major else version[:2]


class VersionPolicy:
    """The numbers that a manifest may carry.

    `published` are the versions ever published, from the nearest lower release upward; `live` says
    which of them agents can still get.
    """

    def __init__(self, manifest: Manifest, published: Iterable[Manifest], live: Collection[Version]) -> None:
        self._manifest = manifest
        self._releases = {each.semver: each for each in published if each.semver.is_release}
        self._live = [version for version in live if version.is_release]
        self._changes_since = cache(lambda version: diff_manifests(self._releases[version], manifest))
        self._changes_until = cache(lambda version: diff_manifests(manifest, self._releases[version]))

    def check(self) -> None:
        """Raise Invalid if the manifest's own number is not among them."""
        version = self._manifest.semver
        if base := self._underbumped_from(version):
            changes = [c for c in self._changes_since(base) if smallest_after(base, c.step)[:3] > version[:3]]
            problem = f"is too small a bump from {base} for {largest_bump(changes)} changes:"
            raise self._error(problem, base, changes)
        if later := self._broken_upgrade(version):
            changes = [c for c in self._changes_until(later) if c.step is MAJOR]
            problem = f"is a backport that promises what {later} lacks. For callers who move up to it:"
            raise self._error(problem, later, changes)

    def smallest(self) -> Version:
        """The lowest release that would pass, from the manifest's own number upward."""
        version = self._manifest.semver._replace(is_release=True, prerelease=())
        while True:
            is_taken = version in self._releases
            base = version if is_taken else self._underbumped_from(version) or self._broken_upgrade(version)
            if base is None:
                return version
            version = smallest_after(base, largest_bump(self._changes_since(base)))

    def _underbumped_from(self, version: Version) -> Version | None:
        """The nearest lower release, if the bump from it is too small."""
        base = max((each for each in self._releases if each < version), default=None)
        if base and version[:3] < smallest_after(base, largest_bump(self._changes_since(base)))[:3]:
            return base
        return None

    def _broken_upgrade(self, version: Version) -> Version | None:
        """The next live release of the series, if moving up to it would break callers."""
        above = (each for each in self._live if each[:3] > version[:3] and _series(each) == _series(version))
        later = min(above, default=None)
        return later if later and largest_bump(self._changes_until(later)) is MAJOR else None

    def _error(self, problem: str, against: Version, changes: list[ContractChange]) -> Invalid:
        named = [change.message for change in changes[:MAX_CHANGES_IN_MESSAGE]]
        if len(changes) > len(named):
            named.append(f"And {len(changes) - len(named)} more.")
        version, smallest = self._manifest.semver, self.smallest()
        listed = changes[:MAX_CHANGES_LISTED]
        return Invalid(
            f"{version} {problem} {' '.join(named)} The smallest version that would do is {smallest}.",
            code="version_bump_too_small",
            errors=[FieldError("/version", f"write {smallest} or higher")],
            against=str(against),
            smallest_version=str(smallest),
            changes=[change.model_dump(mode="json", exclude_none=True) for change in listed],
        )
