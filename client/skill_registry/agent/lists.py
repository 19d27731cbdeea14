"""The agent's list: cached by ETag, kept through an outage, and the source of the versions to call."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from skill_registry import exact_json
from skill_registry.agent.models import Json, Skill
from skill_registry.agent.steps import Steps
from skill_registry.agent.wire import Wire, decode, is_outage
from skill_registry.errors import Problem, Unreachable

logger = logging.getLogger("skill_registry")

LISTS_KEPT = 64
LONGEST_WAIT_SECONDS = 60


def key_of(skill_id: str) -> str:
    return skill_id.replace("-", "_")


def compatible_range(version: str) -> str:
    """Every version that takes the same calls, lower ones too, so that a rollback breaks nobody."""
    if "-" in version.partition("+")[0]:
        return f"^{version}"
    major, minor, _ = version.split(".", 2)
    return f"0.{minor}.x" if major == "0" else f"{major}.x"


@dataclass
class Listing:
    body: Json
    etag: str
    checked: float

    @cached_property
    def skills(self) -> list[Skill]:
        return [Skill.from_json(each) for each in self.body.get("skills", [])]

    @cached_property
    def by_key(self) -> dict[str, Skill]:
        return {key_of(skill.id): skill for skill in self.skills}

    @cached_property
    def versions(self) -> dict[str, str]:
        listed = self.body.get("versions") or {skill.id: skill.version for skill in self.skills}
        return {key_of(skill_id): version for skill_id, version in listed.items()}


class Lists:
    def __init__(self, wire: Wire, filters: Mapping[str, str], max_age: float) -> None:
        self._wire = wire
        self._filters = filters
        self._max_age = max_age
        self._kept: dict[tuple[str | None, str], Listing] = {}
        self._listed: dict[str, Skill] = {}
        self._shown: dict[str, str] = {}

    def skill(self, skill_id: str, wanted: str | None) -> Skill | None:
        """What is known of the versions in that range. Another major may write, or take longer."""
        listed = self._listed.get(key_of(skill_id))
        return listed if listed and wanted in (listed.version, compatible_range(listed.version)) else None

    def range_for(self, skill_id: str) -> str | None:
        """Follows what the program was last handed, since that is what its model has read."""
        version = self._shown.get(key_of(skill_id))
        return version and compatible_range(version)

    def note_found(self, skills: list[Skill]) -> None:
        self._shown |= {key_of(skill.id): skill.version for skill in skills}

    def show(self, format: str | None, context: Json) -> Steps[Listing]:
        listing = yield from self.get(format, context)
        self._shown |= listing.versions
        return listing

    def get(self, format: str | None, context: Json, max_age: float | None = None) -> Steps[Listing]:
        slot = _slot(format, context)
        kept = self._kept.get(slot)
        if kept and time.monotonic() - kept.checked < (self._max_age if max_age is None else max_age):
            return kept
        try:
            return (yield from self._fetch(slot, wait=0))
        except (Unreachable, Problem) as error:
            if kept is None or not is_outage(error):
                raise
            logger.warning("Keeping the last list of skills: %s", error)
            kept.checked = time.monotonic()
            return kept

    def refresh(self, context: Json, wait: float) -> Steps[bool]:
        slot = _slot(None, context)
        before = self._kept.get(slot)
        try:
            after = yield from self._fetch(slot, wait)
        except (Unreachable, Problem) as error:
            if before is None or not is_outage(error):
                raise
            logger.warning("Keeping the last list of skills: %s", error)
            # A loop that waits for changes must not spin while the registry is away.
            yield float(min(wait, 1))
            return False
        if after is not before:
            for other in list(self._kept.values()):
                if other is not after:
                    other.checked = float("-inf")
        return after is not before

    def _fetch(self, slot: tuple[str | None, str], wait: float) -> Steps[Listing]:
        kept = self._kept.get(slot)
        format, context = slot
        asked = {
            **self._filters,
            "format": format,
            "context": context,
            "wait": min(wait, LONGEST_WAIT_SECONDS),
        }
        response = yield from self._wire.send(
            "GET",
            "/v1/me/skills",
            params={name: value for name, value in asked.items() if value},
            headers={"If-None-Match": kept.etag} if kept else {},
            wait=wait,
        )
        if kept and response.status_code == 304:
            kept.checked = time.monotonic()
            return kept
        listing = Listing(decode(response), response.headers.get("ETag", ""), time.monotonic())
        self._kept[slot] = listing
        self._listed |= listing.by_key
        if len(self._kept) > LISTS_KEPT:
            self._kept.pop(min(list(self._kept.items()), key=lambda each: each[1].checked)[0], None)
        return listing


def _slot(format: str | None, context: Json) -> tuple[str | None, str]:
    return format, exact_json.dumps(context, sort_keys=True) if context else ""
