"""Lists, opens and resets breakers."""

from datetime import UTC, datetime
from functools import partial
from typing import Literal

from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.entries import Breaker, Circuit
from skill_registry_server.core.clock import Clock
from skill_registry_server.core.errors import NotFound
from skill_registry_server.core.model import ChangeResponse, OptionalReasonRequest
from skill_registry_server.db.database import SYSTEM, Database
from skill_registry_server.db.paging import Page
from skill_registry_server.invoke.breakers.rules import MAX_COOLDOWN_SECONDS
from skill_registry_server.invoke.breakers.store import store_circuit


class BreakerRecord(ChangeResponse):
    id: str
    version: str
    owner: str
    state: Literal["closed", "open", "trial_due", "held_open"]
    caller: str | None = Field(default=None, description="The one caller that it refuses, if not all.")
    trial_at: datetime | None = None
    cooldown_seconds: float | None = None


def breaker_record(breaker: Breaker, circuit: Circuit | None, now: float) -> BreakerRecord:
    (release, caller), skill = breaker, breaker.release.skill
    record = partial(BreakerRecord, id=skill.id, version=release.version, owner=skill.owner, caller=caller)
    if circuit is None or circuit.held:
        return record(state="held_open" if circuit else "closed")
    return record(
        state="open" if circuit.is_open(now) else "trial_due",
        trial_at=datetime.fromtimestamp(circuit.until, UTC),
        cooldown_seconds=circuit.cooldown,
    )


def list_breakers(catalog: Catalog, clock: Clock, actor: Principal) -> Page[BreakerRecord]:
    """Lists the breakers that are not closed: all for ops, and their teams' for authors."""
    actor.require(Role.OPS, Role.AUTHOR)
    now = clock.time()
    records = [
        breaker_record(breaker, circuit, now)
        for breaker, circuit in catalog.skills.circuits().items()
        if breaker.release.is_live and (actor.has(Role.OPS) or actor.owns(breaker.release.skill.owner))
    ]
    return Page(items=sorted(records, key=lambda record: record.id))


async def set_breaker(
    db: Database,
    catalog: Catalog,
    actor: Principal,
    skill_id: str,
    version: str,
    hold_open: bool,
    request: OptionalReasonRequest,
) -> BreakerRecord:
    """Holds a version's breaker open, with no half-open probes, or resets it along with each caller's."""
    actor.require(Role.OPS)
    release = catalog.skills.release(skill_id, version)
    if release is None or not release.is_live:
        raise NotFound(f"{skill_id} has no live version {version}.", code="version_not_found")
    circuit = Circuit(0, release.manifest.breaker.cooldown_seconds, held=True) if hold_open else None
    async with db.change(actor.name) as change:
        await store_circuit(change, Breaker(release), circuit, reason=request.reason)
        if not hold_open:
            for breaker in catalog.skills.circuits():
                if breaker.release is release and breaker.caller:
                    await store_circuit(change, breaker, None, reason=request.reason)
    return breaker_record(Breaker(release), circuit, db.clock.time())


async def close_idle_breakers(db: Database, catalog: Catalog) -> None:
    """Closes the breaker of a caller that has stopped calling, which no half-open probe would."""
    long_ago = db.clock.time() - MAX_COOLDOWN_SECONDS
    for breaker, circuit in catalog.skills.circuits().items():
        if breaker.caller and circuit.until < long_ago:
            async with db.change(SYSTEM) as change:
                await store_circuit(change, breaker, None, reason="The caller has stopped calling.")
