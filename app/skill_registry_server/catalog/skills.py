"""The released skills in memory, and what they need of each other."""

import heapq
from collections.abc import Callable, Iterable

from skill_registry_server.access.visibility import is_team_only_skill
from skill_registry_server.catalog.entries import Breaker, Circuit, DependencyState, Policy, Release, Skill
from skill_registry_server.core.semver import satisfies
from skill_registry_server.manifest.fields import skill_key


class Skills(dict[str, Skill]):
    """Skills by key. Whoever changes one calls `invalidate`."""

    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[Callable[[set[str]], None]] = []
        """Called with the keys of the skills that changed. They must be quick."""
        self.canaries: dict[str, list[Release]] = {}
        self.probed: dict[str, list[Release]] = {}
        self.team_only_owners: set[str] = set()
        """The teams that have, or once had, a team-only release."""
        self.caller_circuits: dict[str, dict[Release, Circuit]] = {}
        """The callers' own breakers that are not closed, by caller."""
        self._needed_by: dict[str, set[str]] = {}
        self._replaces: dict[str, set[str]] = {}
        self._cooldown_ends: list[tuple[float, str]] = []

    def find(self, skill_id: str) -> Skill | None:
        return self.get(skill_key(skill_id))

    def release(self, skill_id: str, version: str) -> Release | None:
        skill = self.find(skill_id)
        return skill.release(version) if skill else None

    def live(self) -> list[Release]:
        return [release for skill in self.values() for release in skill.releases if release.is_live]

    def resolve(self, skill_id: str, versions: str) -> Release | None:
        """The version that a dependency means now. A canary satisfies none."""
        skill = self.find(skill_id)
        for release in skill.releases if skill else ():
            if release.is_live and not release.canary and satisfies(release.semver, versions):
                return release
        return None

    def needing(self, key: str) -> list[tuple[Release, str]]:
        """The live versions that name this skill as a dependency or a step, each with its range."""
        return [
            (release, versions)
            for dependent in sorted(self._needed_by.get(key, ()))
            if dependent in self
            for release in self[dependent].releases
            if release.is_live
            for needed, versions in release.needs
            if needed == key
        ]

    def dependents(self, key: str) -> list[Release]:
        return list(dict.fromkeys(release for release, _ in self.needing(key)))

    def policy(self, release: Release) -> Policy:
        """A release's policy combined with the current version's, so that pinning an old one evades nothing."""
        policy = self.dependency_state(release).policy
        current = release.skill.current
        return policy if current in (None, release) else policy.combine(self.dependency_state(current).policy)

    def dependency_state(self, release: Release) -> DependencyState:
        if release.dependency_state is None:
            policy = Policy.of(release.manifest)
            # A placeholder while the dependencies are followed, so that a cycle ends here.
            release.dependency_state = DependencyState(policy, "its dependencies form a cycle")
            release.dependency_state = self._derive(release, policy)
        return release.dependency_state

    def _derive(self, release: Release, policy: Policy) -> DependencyState:
        unmet = None
        steps = release.manifest.steps
        for skill_id, versions in release.manifest.needs:
            needed = self.resolve(skill_id, versions)
            if needed is None:
                unmet = f"no live version of {skill_id} satisfies {versions}"
                continue
            is_stopped = needed.skill.disabled_reason is not None or needed.unsupported or needed.drift_reason
            if is_stopped or self.dependency_state(needed).unmet_dependency:
                unmet = f"{skill_id} is unavailable"
            if (skill_id, versions) in steps:
                policy = policy.combine(self.policy(needed))
                if not needed.skill.allows_step_for(release.skill.owner):
                    unmet = f"the owner of {skill_id} does not allow it as a step"
        return DependencyState(policy, unmet)

    def circuit(self, breaker: Breaker) -> Circuit | None:
        """The breaker's state. None if it is closed."""
        release, caller = breaker
        return self.caller_circuits.get(caller, {}).get(release) if caller else release.circuit

    def circuits(self) -> dict[Breaker, Circuit]:
        """Every breaker that is not closed."""
        releases = (release for skill in self.values() for release in skill.releases)
        return {Breaker(release): release.circuit for release in releases if release.circuit} | {
            Breaker(release, caller): circuit
            for caller, circuits in self.caller_circuits.items()
            for release, circuit in circuits.items()
        }

    def has_caller_circuit(self, release: Release) -> bool:
        return any(release in circuits for circuits in self.caller_circuits.values())

    def set_circuit(self, breaker: Breaker, circuit: Circuit | None) -> None:
        release, caller = breaker
        if not caller:
            release.circuit_changes += 1
        if circuit == self.circuit(breaker):
            return
        if not caller:
            release.circuit = circuit
        elif circuit:
            self.caller_circuits.setdefault(caller, {})[release] = circuit
        else:
            del self.caller_circuits[caller][release]
            if not self.caller_circuits[caller]:
                del self.caller_circuits[caller]
        if circuit and not circuit.held:
            heapq.heappush(self._cooldown_ends, (circuit.until, release.skill.key))
        self.invalidate([release.skill.key])

    def expire_cooldowns(self, now: float) -> None:
        """List a skill again once its breaker is due a half-open probe."""
        while self._cooldown_ends and self._cooldown_ends[0][0] <= now:
            self.invalidate([heapq.heappop(self._cooldown_ends)[1]])

    def invalidate(self, keys: Iterable[str]) -> None:
        """Invalidate the caches of these skills and their dependents, and tell the listeners."""
        changed: set[str] = set()
        waiting = list(keys)
        while waiting:
            key = waiting.pop()
            if key in self and key not in changed:
                changed.add(key)
                self._reindex(self[key])
                waiting.extend(self._needed_by.get(key, ()))
                # Whether their deprecation notices may name this skill can have changed.
                waiting.extend(self._replaces.get(key, ()))
        if changed:
            for listener in self.listeners:
                listener(changed)

    def remove(self, key: str) -> None:
        """Forget a skill that the database no longer has."""
        self[key].releases = []
        self.invalidate([key])
        del self[key]

    def _reindex(self, skill: Skill) -> None:
        live = [release for release in skill.releases if release.is_live]
        skill.current = max(skill.stable, key=lambda release: release.semver.is_release, default=None)
        skill.team_only = is_team_only_skill(skill.releases)
        for index, releases in (
            (self.canaries, [release for release in live if release.canary]),
            (self.probed, [release for release in live if release.manifest.health]),
        ):
            index.pop(skill.key, None)
            if releases:
                index[skill.key] = releases
        for release in skill.releases:
            release.dependency_state = None
            release.cache.clear()
            if release.team_only:
                self.team_only_owners.add(skill.owner)
            if release.deprecation and (successor := release.deprecation.successor):
                self._replaces.setdefault(skill_key(successor), set()).add(skill.key)
        for release in live:
            for needed, _ in release.needs:
                self._needed_by.setdefault(needed, set()).add(skill.key)
