"""The review queue, and one page with all that a decision on a version needs."""

from starlette.responses import Response

from skill_registry_server.console.context import PageContext, if_allowed
from skill_registry_server.console.forms import invalid
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.console.views.differences import word_diff
from skill_registry_server.console.views.model_text import model_text
from skill_registry_server.console.views.schemas import schema_rows
from skill_registry_server.core.errors import FieldError
from skill_registry_server.db.paging import Paging
from skill_registry_server.db.tables.skills import Status
from skill_registry_server.lifecycle.reading.browse import SkillFilter, list_skills
from skill_registry_server.lifecycle.reading.files import diff_files
from skill_registry_server.lifecycle.release.publish import PublishRequest, publish
from skill_registry_server.lifecycle.reviews.comments import NewComment, comment
from skill_registry_server.lifecycle.reviews.review import ReviewRequest, review, review_queue
from skill_registry_server.lifecycle.reviews.review_sheet import review_sheet
from skill_registry_server.lifecycle.reviews.submit import SubmitRequest, submit, withdraw
from skill_registry_server.manifest.stored_manifest import load_manifest
from skill_registry_server.search.golden.collisions import version_collisions
from skill_registry_server.search.golden.gate import OverrideGateRequest, gate_report, override_gate

pages = Pages("review")
VERSION = "/review/{id}/{version}"
PAGE_SIZE = 50


@pages.get("/review")
async def queue(visit: PageContext) -> Response:
    registry, actor = visit.registry, visit.actor
    waiting = await if_allowed(
        review_queue(registry.db, registry.settings, actor, visit.query.parse(Paging, limit=PAGE_SIZE))
    )
    listed = {(record.id, record.version) for record in waiting.items} if waiting else set()
    others = {}
    for status in (Status.APPROVED, Status.IN_REVIEW, Status.REJECTED, Status.DRAFT):
        found = await list_skills(
            registry.db, registry.settings, actor, SkillFilter(status=status, limit=PAGE_SIZE)
        )
        versions = [
            (skill, each) for skill in found.items for each in skill.versions if each.status == status
        ]
        rows = [(skill, each) for skill, each in versions if (skill.id, each.version) not in listed]
        others[status] = (rows, found.next_cursor is not None)
    return await visit.page("review/queue", waiting=waiting, others=others)


@pages.get(VERSION)
async def sheet(visit: PageContext, id: str, version: str) -> Response:
    registry, asked = visit.registry, (visit.actor, id, version)
    found = await review_sheet(registry.db, registry.settings, registry.catalog, *asked)
    manifest = load_manifest(found.record.manifest, id, found.record.version)
    return await visit.page(
        "review/sheet",
        sheet=found,
        record=found.record,
        manifest=manifest,
        seen=model_text(manifest, found.record),
        parameters=schema_rows(manifest.parameters),
        files=await diff_files(registry.db, *asked),
        collisions=await version_collisions(registry.search, *asked),
        gate=await gate_report(registry.search, *asked),
        word_diff=word_diff,
    )


@pages.post(VERSION + "/decide", back=sheet)
async def decide(visit: PageContext, id: str, version: str) -> Response:
    asked = visit.form.parse(ReviewRequest)
    record = await review(visit.registry, visit.actor, id, version, asked)
    said = "You approved it." if asked.decision == "approve" else "You rejected it."
    if record.status == Status.PUBLISHED:
        said += " It is published, as its author asked."
    elif record.status == Status.APPROVED and record.publish_for:
        return visit.done(url("review", id, version), f"{said} {record.findings[0].message}", "warn")
    return await visit.applied(url("review", id, version), said, wait=record.affects_catalog)


@pages.post(VERSION + "/comments", back=sheet)
async def add_comment(visit: PageContext, id: str, version: str) -> Response:
    await comment(visit.registry.db, visit.actor, id, version, visit.form.parse(NewComment))
    return visit.done(url("review", id, version) + "#comments", "Your comment is added.")


@pages.post(VERSION + "/override", back=sheet)
async def override(visit: PageContext, id: str, version: str) -> Response:
    await override_gate(
        visit.registry.search, visit.actor, id, version, visit.form.parse(OverrideGateRequest)
    )
    return visit.done(url("review", id, version), "These regressions no longer block it.")


@pages.post(VERSION + "/publish", back=sheet)
async def publish_it(visit: PageContext, id: str, version: str) -> Response:
    asked = visit.form.parse(PublishRequest, canary_agents=visit.form.names("canary_agents"))
    if "canary" in visit.form and not asked.is_canary:
        raise invalid([FieldError("/canary_percent", "give a share of agents, or name some")])
    record = await publish(visit.registry, visit.actor, id, version, asked)
    if record.canary:
        return await visit.applied(
            url("operations") + "#canaries", f"{record.id} {record.version} is live as a canary."
        )
    return await visit.applied(url("skills", id), f"{record.id} {record.version} is published.")


@pages.post(VERSION + "/submit", back=sheet)
async def send_to_review(visit: PageContext, id: str, version: str) -> Response:
    record = await submit(visit.registry, visit.actor, id, version, SubmitRequest())
    return await visit.applied(url("review", id, version), "It is submitted.", wait=record.affects_catalog)


@pages.post(VERSION + "/withdraw", back=sheet)
async def withdraw_it(visit: PageContext, id: str, version: str) -> Response:
    await withdraw(visit.registry.db, visit.registry.settings, visit.actor, id, version)
    return visit.done(url("review", id, version), "It is a draft again.")
