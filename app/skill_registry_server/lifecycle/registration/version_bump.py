"""The version step and the changelog, enforced at registration and again at publication."""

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
class _Content:
    source_hash: str
    is_live: bool
    manifest: Manifest = field(compare=False)


async def check_bump(skill: SkillRow, manifest: Manifest, source_hash: str) -> None:
    await _check([row for row in skill.highest_first() if row.published_at], manifest, source_hash)


async def prepare_bump_check(skills: Skills, manifest: Manifest, source_hash: str) -> None:
    """Makes the comparison before the lock is taken. Inside, it is made again only if a release came or went."""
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
        contents = tuple(_Content(each.source_hash, each.status in LIVE, each.manifest) for each in others)
        error = await asyncio.to_thread(_refusal, _Content(source_hash, False, manifest), contents)
    errors = []
    if lower and not (manifest.changelog or "").strip():
        errors.append(FieldError("/changelog", f"say what has changed since {lower[0].version}"))
    if error:
        raise Invalid(error.detail, code=error.code, errors=error.errors + errors, **error.extra)
    if errors:
        detail = "Every version after the first needs a `changelog`."
        raise Invalid(detail, code="changelog_missing", errors=errors)


@lru_cache(maxsize=64)
def _refusal(content: _Content, others: tuple[_Content, ...]) -> Invalid | None:
    live = [each.manifest.semver for each in others if each.is_live]
    try:
        VersionPolicy(content.manifest, [each.manifest for each in others], live).check()
    except Invalid as error:
        return error.with_traceback(None)
    return None
