"""The steps that change what agents get. Each shows who is affected, and acts only when confirmed."""

from collections import defaultdict

from starlette.responses import Response

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.core.errors import NotFound
from skill_registry_server.core.reason import ReasonRequest
from skill_registry_server.invoke.breakers.operations import BreakerAction, set_breaker
from skill_registry_server.lifecycle.canaries import canary
from skill_registry_server.lifecycle.reading.browse import get_version
from skill_registry_server.lifecycle.release import impact
from skill_registry_server.lifecycle.release.callers import list_callers
from skill_registry_server.lifecycle.release.deprecate import DeprecateRequest, deprecate
from skill_registry_server.lifecycle.release.disable import EnableRequest, set_disabled
from skill_registry_server.lifecycle.release.publish import promote
from skill_registry_server.lifecycle.release.retire import RetireRequest, retire
from skill_registry_server.lifecycle.release.rollback import RollbackRequest, rollback

pages = Pages("operations")
STEP = "/operations/{id}/{version}/{step}"


def _widening(visit: PageContext) -> canary.WidenRequest:
    return visit.form.parse(canary.WidenRequest, agents=visit.form.names("agents"))


def _effect(visit: PageContext, step: str) -> impact.Edit:
    match step:
        case "roll-back" | "abort" | "retire":
            return impact.withdrawn
        case "promote":
            return impact.promoted
        case "widen":
            return impact.widened(_widening(visit))
        case "deprecate" | "disable" | "enable" | "open-breaker" | "reset-breaker":
            return impact.unchanged
    raise NotFound("There is no such page.")


@pages.get(STEP)
async def confirm(visit: PageContext, id: str, version: str, step: str) -> Response:
    registry, asked = visit.registry, (visit.actor, id, version)
    found = await impact.impact_of(registry.db, registry.follower, *asked, _effect(visit, step))
    moves = defaultdict(list)
    for move in found.moves:
        moves[move.before, move.after].append(move.agent)
    return await visit.page(
        "operations/confirm",
        moves=moves,
        step=step,
        impact=found,
        record=await get_version(registry.db, registry.settings, *asked),
        callers=(await list_callers(registry.db, registry.calls, *asked)).items,
    )


@pages.post(STEP, back=confirm)
async def act(visit: PageContext, id: str, version: str, step: str) -> Response:
    said = await _take(visit, id, version, step)
    stays_on_call = step in ("widen", "open-breaker", "reset-breaker")
    return await visit.applied(url("operations") if stays_on_call else url("skills", id), said)


async def _take(visit: PageContext, id: str, version: str, step: str) -> str:
    registry, form, skill = visit.registry, visit.form, (visit.actor, id)
    db, settings, follower = registry.db, registry.settings, registry.follower
    match step:
        case "roll-back":
            current = await rollback(
                db, settings, follower, *skill, form.parse(RollbackRequest, from_=version)
            )
            return f"{id} {version} is rolled back. Agents now get {current.version}."
        case "abort":
            await canary.abort(db, settings, *skill, version, form.parse(ReasonRequest))
            return f"The canary {id} {version} is rolled back."
        case "widen":
            await canary.widen(db, settings, *skill, version, _widening(visit))
            return f"The canary {id} {version} is widened."
        case "promote":
            await promote(registry, *skill, version)
            return f"{id} {version} is no longer a canary."
        case "deprecate":
            await deprecate(db, settings, registry.calls, *skill, version, form.parse(DeprecateRequest))
            return f"{id} {version} is deprecated."
        case "retire":
            await retire(db, settings, follower, registry.calls, *skill, version, form.parse(RetireRequest))
            return f"{id} {version} is retired."
        case "disable":
            await set_disabled(db, settings, registry.catalog, *skill, True, form.parse(ReasonRequest).reason)
            return f"{id} is disabled."
        case "enable":
            await set_disabled(
                db, settings, registry.catalog, *skill, False, form.parse(EnableRequest).reason
            )
            return f"{id} is enabled."
        case "open-breaker" | "reset-breaker":
            record = await set_breaker(
                registry.db,
                registry.catalog,
                *skill,
                version,
                step == "open-breaker",
                form.parse(BreakerAction),
            )
            return f"The breaker of {id} {version} is {record.state.replace('_', ' ')}."
    raise NotFound("There is no such page.")
