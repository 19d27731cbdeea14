"""What whoever is on call looks at first, and the calls that wait for approval."""

from contextlib import suppress

from starlette.responses import Response

from skill_registry_server.access.principal import Role
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.permission import stopped
from skill_registry_server.console.context import PageContext, if_allowed
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.core.errors import Conflict
from skill_registry_server.db.paging import Paging
from skill_registry_server.events.audit import Event, EventFilter, list_events
from skill_registry_server.health.status import list_probes, service_health
from skill_registry_server.invoke.approvals.decisions import ApprovalDecision, decide_call, waiting_approvals
from skill_registry_server.invoke.breakers.operations import list_breakers
from skill_registry_server.lifecycle.canaries.monitor import canary_report

pages = Pages("operations")
MAX_CANARIES = 20
RECENT_RELEASES = 8


@pages.get("/operations")
async def operations(visit: PageContext) -> Response:
    registry, actor = visit.registry, visit.actor
    if not actor.has(Role.OPS, Role.AUTHOR) and actor.has(Role.APPROVER):
        return visit.redirect(url("approvals"))
    breakers = list_breakers(registry.catalog, registry.clock, actor).items
    skills = registry.catalog.skills
    mine = [each for each in skills.live() if actor.has(Role.OPS) or actor.owns(each.skill.owner)]
    canaries = [release for release in mine if release.canary]
    reports = []
    for release in canaries[:MAX_CANARIES]:
        # It may end while the page is made.
        with suppress(Conflict):
            reports.append(
                await canary_report(registry.db, registry.follower, actor, release.skill.id, release.version)
            )
    return await visit.page(
        "operations/overview",
        breakers=breakers,
        stopped=[
            (each, why) for each in mine if each is each.skill.current and (why := stopped(skills, each))
        ],
        canaries=reports,
        more_canaries=canaries[MAX_CANARIES:],
        probes=(await list_probes(registry.db, skills, actor)).items,
        services=service_health(skills, actor).items,
        approvals=await if_allowed(
            waiting_approvals(registry.db, registry.catalog, registry.keys, actor, Paging())
        ),
        changes=await if_allowed(_recent_changes(visit)),
    )


async def _recent_changes(visit: PageContext) -> list[tuple[Event, Release | None]]:
    """Each with the version that it is about."""
    wanted = EventFilter(type="skill", order="newest", limit=RECENT_RELEASES)
    skills = visit.registry.catalog.skills
    return [
        (
            event,
            skills[event.subject].release(event.details.get("version", ""))
            if event.subject in skills
            else None,
        )
        for event in (await list_events(visit.registry.db, visit.actor, wanted)).items
    ]


@pages.get("/approvals")
async def approvals(visit: PageContext, approval_id: str = "") -> Response:
    found = await waiting_approvals(
        visit.registry.db,
        visit.registry.catalog,
        visit.registry.keys,
        visit.actor,
        visit.query.parse(Paging, limit=20),
    )
    return await visit.page("operations/approvals", found=found)


@pages.post("/approvals/{approval_id}", back=approvals)
async def decide(visit: PageContext, approval_id: str) -> Response:
    record = await decide_call(
        visit.registry.db,
        visit.registry.catalog,
        visit.registry.keys,
        visit.actor,
        approval_id,
        visit.form.parse(ApprovalDecision),
    )
    return visit.done(url("approvals"), f"The call of {record.skill} by {record.caller} is {record.status}.")
