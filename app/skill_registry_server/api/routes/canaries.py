from skill_registry_server.api.routing import VERSION, Actor, Reg, make_router
from skill_registry_server.core.model import ReasonRequest
from skill_registry_server.lifecycle.canaries.canary import WidenRequest, abort, widen
from skill_registry_server.lifecycle.canaries.monitor import CanaryReport, canary_report
from skill_registry_server.lifecycle.records import VersionRecord
from skill_registry_server.lifecycle.release.publish import promote

router = make_router("Canaries")
CANARY = VERSION + "/canary"


@router.get(CANARY)
async def get_canary_report(registry: Reg, actor: Actor, id: str, version: str) -> CanaryReport:
    """Returns the canary's cohort, and its recent calls beside the stable version's."""
    return await canary_report(registry.db, registry.follower, actor, id, version)


@router.post(CANARY + "/widen")
async def widen_canary(
    registry: Reg, actor: Actor, id: str, version: str, body: WidenRequest
) -> VersionRecord:
    """Gives the canary to more agents. Those that have it keep it."""
    return await widen(registry.db, registry.settings, actor, id, version, body)


@router.post(CANARY + "/promote")
async def promote_canary(registry: Reg, actor: Actor, id: str, version: str) -> VersionRecord:
    """Gives the canary to all agents."""
    return await promote(registry, actor, id, version)


@router.post(CANARY + "/abort")
async def abort_canary(
    registry: Reg, actor: Actor, id: str, version: str, body: ReasonRequest
) -> VersionRecord:
    """Rolls the canary back."""
    return await abort(registry.db, registry.settings, actor, id, version, body)
