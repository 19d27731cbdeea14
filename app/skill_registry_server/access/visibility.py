"""The rules of `visibility: team`. They apply alike to stored versions and to the catalog's releases."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from skill_registry_server.access.grant import Grant
from skill_registry_server.access.principal import PEOPLE, Principal, Role
from skill_registry_server.core.semver import Version
from skill_registry_server.db.tables.skills import LIVE, Status
from skill_registry_server.manifest.fields import skill_key

HIDDEN = "(a skill that you may not see)"
PUBLIC = "organization"
"""Any other `visibility` is team-only, even one that a later release adds."""
# A whole word, or the start of a quoted one that a generated message has cut short.
_WORD = re.compile(r'(?<=")(?P<start>[A-Za-z0-9_-]+)\.{3}|[A-Za-z0-9_-]+')


class SkillVersion(Protocol):
    @property
    def visibility(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def canary(self) -> object: ...
    @property
    def semver(self) -> Version: ...


def is_team_only_skill(versions: Sequence[SkillVersion]) -> bool:
    """Whether all of a skill's versions are team-only, whatever each says. Its current version decides."""
    marked = any(version.visibility != PUBLIC for version in versions)
    return marked and max(versions, key=_precedence).visibility != PUBLIC


def _precedence(version: SkillVersion) -> tuple[bool, bool, bool, bool, Version]:
    """Sort key that puts the current version last, or else a retired one, so that retiring exposes nothing."""
    status, semver = version.status, version.semver
    was_published = status in LIVE or status == Status.ROLLED_BACK
    is_stable = status in LIVE and not version.canary
    return is_stable, status == Status.RETIRED, was_published, semver.is_release, semver


def can_browse(actor: Principal, owner: str, team_only: bool, status: str = Status.PUBLISHED) -> bool:
    """Whether a person may read a version. Ops read all, and reviewers all but another team's drafts."""
    if actor.has(Role.OPS) or (actor.has(Role.REVIEWER) and status != Status.DRAFT):
        return True
    return actor.has(*PEOPLE) and (not team_only or actor.is_in(owner))


def team_only_grants(principal: Principal, key: str, owner: str) -> list[Grant]:
    """The grants that can reach a team-only skill: outside its team, only those that name it or its owner."""
    grants = principal.grants.naming(key)
    return [
        grant for grant in grants if opens_team(principal, grant, owner) or skill_key(grant.skills) == key
    ]


def opens_team(principal: Principal, grant: Grant, owner: str) -> bool:
    """Whether a grant reaches a team's team-only skills without naming each."""
    return owner in principal.teams or grant.owner == owner


class Redactor:
    """Replaces the ids of hidden skills with placeholders, which are valid ids so that a manifest stays one."""

    def __init__(self, skill_ids: Iterable[str]) -> None:
        keys = dict.fromkeys(map(skill_key, skill_ids))
        self._placeholders = {key: f"hidden_skill_{number}" for number, key in enumerate(keys, 1)}

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def hides(self, skill_id: str) -> bool:
        return skill_key(skill_id) in self._placeholders

    def text(self, text: str) -> str:
        return _WORD.sub(self._replacement, text)

    def _replacement(self, word: re.Match[str]) -> str:
        key = skill_key(word[0])
        if word["start"]:
            key = next((each for each in self._placeholders if each.startswith(key.rstrip("."))), key)
        return self._placeholders.get(key, word[0])

    def data(self, value: Any) -> Any:
        """Redacts the strings in a JSON value, but not its keys."""
        if not self:
            return value
        if isinstance(value, dict):
            return {name: self.data(child) for name, child in value.items()}
        if isinstance(value, list):
            return [self.data(child) for child in value]
        return self.text(value) if isinstance(value, str) else value
