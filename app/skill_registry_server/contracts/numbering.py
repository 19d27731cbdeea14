"""Holds a version's number to what it changes, among the releases of its skill."""

from collections.abc import Collection, Iterable
from functools import cache

from skill_registry_server.contracts.changes import (
    ContractChange,
    VersionBump,
    largest_bump,
    series,
    smallest_after,
)
from skill_registry_server.contracts.manifests import diff_manifests
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.semver import Version
from skill_registry_server.manifest.model import Manifest

NAMED_IN_DETAIL = 5
LISTED_IN_FULL = 100


class VersionPolicy:
    """The numbers that a manifest may carry.

    `published` are the versions ever published, from the nearest lower release upward; `live` says
    which of them agents can still get.
    """

    def __init__(self, manifest: Manifest, published: Iterable[Manifest], live: Collection[Version]) -> None:
        self._manifest = manifest
        self._releases = {each.semver: each for each in published if each.semver.is_release}
        self._live = [version for version in live if version.is_release]
        self._since = cache(lambda version: diff_manifests(self._releases[version], manifest))
        self._until = cache(lambda version: diff_manifests(manifest, self._releases[version]))

    def check(self) -> None:
        version = self._manifest.semver
        if base := self._outgrown(version):
            changes = [
                each for each in self._since(base) if smallest_after(base, each.step)[:3] > version[:3]
            ]
            step = largest_bump(changes)
            raise self._refusal(
                f"{version} is too small a step from {base} for {step} changes:", base, changes
            )
        if later := self._outpromised(version):
            changes = [each for each in self._until(later) if each.step is VersionBump.MAJOR]
            opening = (
                f"{version} is a backport that promises what {later} lacks. For callers who move up to it:"
            )
            raise self._refusal(opening, later, changes)

    def smallest(self) -> Version:
        """The lowest release that would pass, from the manifest's own number upward."""
        version = self._manifest.semver._replace(is_release=True, prerelease=())
        while True:
            base = (
                version
                if version in self._releases
                else self._outgrown(version) or self._outpromised(version)
            )
            if base is None:
                return version
            version = smallest_after(base, largest_bump(self._since(base)))

    def _outgrown(self, version: Version) -> Version | None:
        """The nearest lower release, if the step from it is too small."""
        base = max((each for each in self._releases if each < version), default=None)
        if base and version[:3] < smallest_after(base, largest_bump(self._since(base)))[:3]:
            return base
        return None

    def _outpromised(self, version: Version) -> Version | None:
        """The next live release of the series, if moving up to it would break callers."""
        above = (each for each in self._live if each[:3] > version[:3] and series(each) == series(version))
        later = min(above, default=None)
        return later if later and largest_bump(self._until(later)) is VersionBump.MAJOR else None

    def _refusal(self, opening: str, against: Version, changes: list[ContractChange]) -> Invalid:
        named = [change.message for change in changes[:NAMED_IN_DETAIL]]
        if len(changes) > len(named):
            named.append(f"And {len(changes) - len(named)} more.")
        smallest = self.smallest()
        listed = changes[:LISTED_IN_FULL]
        return Invalid(
            f"{opening} {' '.join(named)} The smallest version that would do is {smallest}.",
            code="version_bump_too_small",
            errors=[FieldError("/version", f"write {smallest} or higher")],
            against=str(against),
            smallest_version=str(smallest),
            changes=[change.model_dump(mode="json", exclude_none=True) for change in listed],
        )
