"""Seeing, opening and resetting breakers."""

from datetime import UTC, datetime
from typing import Literal

from app.access.principal import Principal, Role
from app.catalog.entries import Circuit, Release
from app.db.paging import Page
from app.errors import NotFound
from app.invoke.breakers import store_circuit
from app.lifecycle.store import Reason
from app.manifest.fields import Model
from app.registry import Registry


class BreakerAction(Model):
    reason: Reason | None = None


class BreakerRecord(Model):
    id: str
    version: str
    owner: str
    state: Literal["closed", "open", "trial_due", "held_open"]
    trial_at: datetime | None = None
    cooldown_seconds: float | None = None


def breaker_record(release: Release, now: float) -> BreakerRecord:
    names = {"id": release.skill.id, "version": release.version, "owner": release.skill.owner}
    circuit = release.circuit
    if circuit is None or circuit.held:
        return BreakerRecord.model_validate({**names, "state": "held_open" if circuit else "closed"})
    return BreakerRecord(
        **names,
        state="open" if circuit.is_open(now) else "trial_due",
        trial_at=datetime.fromtimestamp(circuit.until, UTC),
        cooldown_seconds=circuit.cooldown,
    )


def list_breakers(registry: Registry, actor: Principal) -> Page[BreakerRecord]:
    """Those that are not closed: all for ops, and their teams' for authors."""
    actor.require(Role.OPS, Role.AUTHOR)
    now = registry.clock.time()
    records = [
        breaker_record(release, now)
        for release in registry.catalog.skills.live()
        if release.circuit and (actor.has(Role.OPS) or actor.owns(release.skill.owner))
    ]
    return Page(items=sorted(records, key=lambda record: record.id))


async def set_breaker(
    registry: Registry, actor: Principal, skill_id: str, version: str, hold_open: bool, request: BreakerAction
) -> BreakerRecord:
    """A breaker that ops open makes no trial: it stays open until they reset it."""
    actor.require(Role.OPS)
    release = registry.catalog.skills.release(skill_id, version)
    if release is None or not release.is_live:
        raise NotFound(f"{skill_id} has no live version {version}.", code="version_not_found")
    circuit = Circuit(0, release.manifest.breaker.cooldown_seconds, held=True) if hold_open else None
    async with registry.db.change(actor.name) as change:
        await store_circuit(change, release, circuit, reason=request.reason)
    return breaker_record(release, registry.clock.time())
