"""A skill's health in a word or two."""

from typing import NamedTuple

from skill_registry_server.catalog.skills import Skills
from skill_registry_server.lifecycle.records import VersionRecord


class Health(NamedTuple):
    label: str
    tone: str


def health_of(skills: Skills, record: VersionRecord) -> Health | None:
    """None for a version that is not live."""
    if record.disabled_reason is not None:
        return Health("disabled", "bad")
    skill = skills.find(record.id)
    release = skill.release(record.version) if skill else None
    if release is None or not release.is_live:
        return None
    if release.unsupported:
        return Health("unsupported", "bad")
    if release.circuit:
        return Health("breaker open", "bad")
    if skills.refuses_a_caller(release):
        return Health("failing for some callers", "warn")
    if not release.healthy:
        return Health("probe failing", "bad")
    if skills.standing(release).unmet_dependency:
        return Health("dependency down", "bad")
    return Health("dormant", "") if release.skill.dormant else Health("available", "good")
