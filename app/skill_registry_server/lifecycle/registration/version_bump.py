"""Enforces the version bump and the changelog, at registration and again at publication."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.contracts.numbering import VersionPolicy
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.db.tables.skills import LIVE, SkillRow, VersionRow
from skill_registry_server.manifest.model import Manifest


@dataclass(frozen=True)
class _CacheKey:
    source_hash: str
    is_live: bool
    manifest: Manifest = field(compare=False)


async def check_bump(skill: SkillRow, manifest: Manifest, source_hash: str) -> None:
    await _check([row for row in skill.highest_first() if row.published_at], manifest, source_hash)


async def prepare_bump_check(skills: Skills, manifest: Manifest, source_hash: str) -> None:
    """Warm the cache outside the lock, so that `check_bump` diffs again only if the releases have changed."""
    if skill := skills.get(manifest.key):
        with suppress(Invalid):
            await _check(skill.releases, manifest, source_hash)


async def _check(published: Sequence[VersionRow | Release], manifest: Manifest, source_hash: str) -> None:
    """`published` is highest first."""
    version = manifest.semver
    lower = [each for each in published if each.semver < version]
    nearest = [each for each in lower if each.semver.is_release][:1]
    others = [each for each in published if each.semver > version] + nearest
    error = None
    if others:
        contents = tuple(_CacheKey(each.source_hash, each.status in LIVE, each.manifest) for each in others)
        error = await asyncio.to_thread(_bump_error, _CacheKey(source_hash, False, manifest), contents)
    errors = []
    if lower and not (manifest.changelog or "").strip():
        errors.append(FieldError("/changelog", f"say what has changed since {lower[0].version}"))
    if error:
        raise Invalid(error.detail, code=error.code, errors=error.errors + errors, **error.extra)
    if errors:
        detail = "Every version after the first needs a `changelog`."
        raise Invalid(detail, code="changelog_missing", errors=errors)


@lru_cache(maxsize=64)
def _bump_error(content: _CacheKey, others: tuple[_CacheKey, ...]) -> Invalid | None:
    live = [each.manifest.semver for each in others if each.is_live]
    try:
        VersionPolicy(content.manifest, [each.manifest for each in others], live).check()
    except Invalid as error:
        return error.with_traceback(None)
    return None
