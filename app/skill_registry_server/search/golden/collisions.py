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

_MAX_FINDINGS = 3


class Collision(Model):
    skills: tuple[str, str]
    overlap: float = Field(description="From 0 to 1: how well one matches the other's own texts, at best.")
    examples: list[str] = Field(description="The examples and triggers that both would match.")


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
    """Tell a submitter of collisions. They are not stored, since other readers may see other skills."""
    if not search.catalog.skills:
        return []
    findings = []
    # Encoding would double a registration's time, and skills that share hardly a word seldom collide.
    for collision in (await _collisions_with(search, actor, manifest, screen=True)).items[:_MAX_FINDINGS]:
        examples = ", ".join(map(excerpt, collision.examples[:3]))
        detail = f", and both would match {examples}" if examples else ""
        message = (
            f"It overlaps {collision.skills[1]}{detail}. "
            "Merge them, or say how they differ in `description` and `when_not_to_use`."
        )
        findings.append(Finding(code="collision", message=message, pointer="/description"))
    return findings


async def all_collisions(search: SearchService, actor: Principal, filters: CollisionFilter) -> Collisions:
    actor.require(*PEOPLE)
    skills = search.catalog.skills
    current = (skill.current for skill in skills.values() if skill.current)
    visible = [release for release in current if can_see_release(actor, release)]
    overlaps, hybrid = await (await search.runner()).overlaps([release.manifest for release in visible])
    pairs = _pairs(overlaps, {release.skill.key: release.skill.id for release in visible})
    if owner := filters.owner:
        pairs = [pair for pair in pairs if any(skills[skill_key(id)].owner == owner for id in pair.skills)]
    return Collisions(items=pairs[: filters.limit], total=len(pairs), mode="hybrid" if hybrid else "keyword")


async def _collisions_with(
    search: SearchService, actor: Principal, manifest: Manifest, *, screen: bool = False
) -> Collisions:
    overlaps, hybrid = await (await search.runner()).overlaps_with(manifest, screen=screen)
    key = manifest.key
    reverse = {other: {key: theirs[key]} for other, theirs in overlaps.items() if key in theirs}
    currents = filter(None, (search.catalog.skills[other].current for other in overlaps[key]))
    ids = {release.skill.key: release.skill.id for release in currents if can_see_release(actor, release)}
    pairs = _pairs({key: overlaps[key], **reverse}, {key: manifest.id, **ids})
    return Collisions(items=pairs, total=len(pairs), mode="hybrid" if hybrid else "keyword")


def _pairs(overlaps: "Overlaps", ids: dict[str, str]) -> list[Collision]:
    """Each colliding pair of the skills in `ids` once, named in the order of `ids`."""
    position = {key: number for number, key in enumerate(ids)}
    colliding = {
        (key, other) if position[key] < position[other] else (other, key)
        for key, others in overlaps.items()
        for other, overlap in others.items()
        if key in ids and other in ids and overlap.is_collision
    }
    pairs = []
    for first, second in colliding:
        sides = [overlaps[a][b] for a, b in ((first, second), (second, first)) if b in overlaps.get(a, ())]
        shares = {text: share for side in sides for text, share in side.requests.items()}
        largest = round(max([*shares.values(), *(side.description for side in sides)]), 2)
        examples = sorted(shares, key=shares.__getitem__, reverse=True)
        pairs.append(Collision(skills=(ids[first], ids[second]), overlap=largest, examples=examples))
    return sorted(pairs, key=lambda pair: (-pair.overlap, pair.skills))
