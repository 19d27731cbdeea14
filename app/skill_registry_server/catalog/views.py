"""What a caller may use right now. Callers with equal grants share a view, which is refreshed skill by skill."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import Cache, LRUCache

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.permission import Access, decide, unavailable
from skill_registry_server.catalog.skills import Skills

Value = TypeVar("Value")
MAX_ENTRIES = 150_000
"""Across all views. The ones least recently used go first."""
_MAX_CACHED = 16


class View:
    """The skills that a caller may use. It changes in place, so do not iterate over one across an `await`."""

    def __init__(self) -> None:
        self.offered: dict[str, Access] = {}
        self.unavailable: dict[str, tuple[Access, str]] = {}
        self.cache: LRUCache[Hashable, Any] = LRUCache(_MAX_CACHED)
        """For what is derived from this view. Emptied whenever it changes."""

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        try:
            value: Value = self.cache[key]
        except KeyError:
            value = self.cache[key] = make()
        return value

    def without(self, hidden: frozenset[str], failing: frozenset[str]) -> "View":
        """One caller's copy, less the skills that its context hides, and those that its own breakers reject."""
        view = View()
        view.offered = {key: entry for key, entry in self.offered.items() if key not in hidden}
        view.unavailable = {key: entry for key, entry in self.unavailable.items() if key not in hidden}
        for key in failing - hidden:
            view.unavailable[key] = view.offered.pop(key), "circuit_open: your calls to it have been failing"
        return view


class _SharedView(View):
    """Holds the skills that have `requires` rules too; each caller's context then hides some."""

    def __init__(self) -> None:
        super().__init__()
        self.with_rules: dict[str, Access] = {}
        self.stale: set[str] = set()

    def weight(self) -> int:
        """Its share of `MAX_ENTRIES`, capped so that the cache can hold any one view."""
        return min(20 + len(self.offered) + len(self.unavailable), MAX_ENTRIES)

    def refresh(self, skills: Skills, principal: Principal, now: float) -> None:
        for key in self.stale:
            was_offered, was_unavailable = self.offered.pop(key, None), self.unavailable.pop(key, None)
            self.with_rules.pop(key, None)
            access = decide(skills, principal, key, None, None)
            if self.cache and (was_offered or was_unavailable or isinstance(access, Access)):
                self.cache.clear()
            if isinstance(access, Access):
                if reason := unavailable(skills, access.release, now):
                    self.unavailable[key] = (access, reason)
                else:
                    self.offered[key] = access
                if access.policy.requires:
                    self.with_rules[key] = access
        self.stale = set()


class Views:
    """The cache of shared views."""

    def __init__(self, skills: Skills) -> None:
        self._skills = skills
        self._views: LRUCache[Hashable, _SharedView] = LRUCache(MAX_ENTRIES, _SharedView.weight)
        skills.listeners.append(self._mark_stale)

    def _mark_stale(self, keys: set[str]) -> None:
        for signature in list(self._views):
            view = Cache.__getitem__(self._views, signature)  # Does not count as a use.
            view.stale |= keys
            # Nobody has asked for it in a long time, and building it anew would cost as much.
            if len(view.stale) > 1000:
                del self._views[signature]

    def get(self, principal: Principal, context: dict[str, Any], now: float) -> View:
        self._skills.expire_cooldowns(now)
        cohorts = frozenset(
            release
            for key, releases in self._skills.canaries.items()
            for release in releases
            if release.canary and release.canary.includes(principal.name, key)
        )
        signature = (principal.grants.signature, cohorts, principal.teams & self._skills.team_only_owners)
        view = self._views.get(signature)
        if view is None:
            view = self._views[signature] = _SharedView()
            view.stale.update(principal.grants.named_among(self._skills))
        if view.stale:
            view.refresh(self._skills, principal, now)
            self._views[signature] = view  # Weighs it again.
        if not (view.with_rules or principal.name in self._skills.caller_circuits):
            return view
        hidden = frozenset(key for key, access in view.with_rules.items() if access.unmet_rule(context))
        failing = frozenset(
            release.skill.key
            for release, circuit in self._skills.caller_circuits.get(principal.name, {}).items()
            if circuit.is_open(now)
            and (access := view.offered.get(release.skill.key))
            and access.release is release
        )
        if hidden or failing:
            return view.cached((hidden, failing), lambda: view.without(hidden, failing))
        return view
