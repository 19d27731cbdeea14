"""Skills that would compete for the same requests. People decide what to merge."""

from typing import TYPE_CHECKING

from pydantic import Field

from skill_registry_server.access.principal import PEOPLE, Principal
from skill_registry_server.core.model import Model
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.lint.text import excerpt
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.search import Mode
from skill_registry_server.search.service import SearchService
from skill_registry_server.skills.lookup import can_see_release, version_for

if TYPE_CHECKING:
    from skill_registry_server.search.engine.overlaps import Overlaps

_FINDINGS = 3


class Collision(Model):
    skills: tuple[str, str]
    overlap: float = Field(description="From 0 to 1: how well one answers to the other's own words, at most.")
    examples: list[str] = Field(description="The examples and triggers that they would fight over.")


class Collisions(Model):
    items: list[Collision] = Field(description="The closest first.")
    total: int
    mode: Mode


class CollisionFilter(Model):
    owner: str | None = Field(default=None, description="Only pairs with a skill of this team.")
    limit: int = Field(default=500, ge=1, le=100_000)


async def version_collisions(
    search: SearchService, actor: Principal, skill_id: str, version: str
) -> Collisions:
    async with search.db.read() as session:
        row = await version_for(session, actor, skill_id, version)
    return await _collisions_with(search, actor, row.manifest)


async def collision_findings(search: SearchService, actor: Principal, manifest: Manifest) -> list[Finding]:
    """For the submitter alone. They are not stored: other readers may see other skills."""
    # Encoding would double a registration's time, and skills that share hardly a word seldom collide.
    if not (search.catalog.skills and await (await search.guard()).has_rival_in_words(manifest)):
        return []
    findings = []
    for collision in (await _collisions_with(search, actor, manifest)).items[:_FINDINGS]:
        fought_over = ", ".join(map(excerpt, collision.examples[:3]))
        fight = f", and they would fight over {fought_over}" if fought_over else ""
        message = (
            f"It overlaps {collision.skills[1]}{fight}. "
            "Merge them, or say how they differ in `description` and `when_not_to_use`."
        )
        findings.append(Finding(code="collision", message=message, pointer="/description"))
    return findings


async def all_collisions(search: SearchService, actor: Principal, wanted: CollisionFilter) -> Collisions:
    actor.require(*PEOPLE)
    skills = search.catalog.skills
    visible = [
        skill.current for skill in skills.values() if skill.current and can_see_release(actor, skill.current)
    ]
    guard = await search.guard()
    rivalries, hybrid = await guard.rivalries([release.manifest for release in visible])
    pairs = _pairs(rivalries, {release.skill.key: release.skill.id for release in visible})
    if wanted.owner:
        pairs = [
            pair for pair in pairs if any(skills[skill_key(id)].owner == wanted.owner for id in pair.skills)
        ]
    return Collisions(items=pairs[: wanted.limit], total=len(pairs), mode="hybrid" if hybrid else "keyword")


async def _collisions_with(search: SearchService, actor: Principal, manifest: Manifest) -> Collisions:
    rivalries, hybrid = await (await search.guard()).rivalries_with(manifest)
    key = manifest.key
    own = {other: {key: theirs[key]} for other, theirs in rivalries.items() if key in theirs}
    currents = filter(None, (search.catalog.skills[other].current for other in rivalries[key]))
    ids = {release.skill.key: release.skill.id for release in currents if can_see_release(actor, release)}
    pairs = _pairs({key: rivalries[key], **own}, {key: manifest.id, **ids})
    return Collisions(items=pairs, total=len(pairs), mode="hybrid" if hybrid else "keyword")


def _pairs(rivalries: "Overlaps", ids: dict[str, str]) -> list[Collision]:
    """Each colliding pair of the skills in `ids` once, named in the order of `ids`."""
    place = {key: number for number, key in enumerate(ids)}
    colliding = {
        (key, rival) if place[key] < place[rival] else (rival, key)
        for key, rivals in rivalries.items()
        for rival, rivalry in rivals.items()
        if key in ids and rival in ids and rivalry.is_collision
    }
    pairs = []
    for first, second in colliding:
        sides = list(
            filter(None, (rivalries.get(first, {}).get(second), rivalries.get(second, {}).get(first)))
        )
        shares = {text: share for side in sides for text, share in side.requests.items()}
        overlap = max([*shares.values(), *(side.description for side in sides)])
        examples = sorted(shares, key=shares.__getitem__, reverse=True)
        pairs.append(
            Collision(skills=(ids[first], ids[second]), overlap=round(overlap, 2), examples=examples)
        )
    return sorted(pairs, key=lambda pair: (-pair.overlap, pair.skills))
