from typing import Annotated

from fastapi import Query

from skill_registry_server.api.routing import SKILL, VERSION, Actor, Params, Reg, make_router
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.lifecycle.reading.history import ContractDiff, HistoryEntry, diff_versions, history
from skill_registry_server.lifecycle.release.callers import Callers, list_callers
from skill_registry_server.lifecycle.reviews.comments import Comment, NewComment, comment, list_comments
from skill_registry_server.lifecycle.reviews.review_sheet import ReviewSheet, review_sheet

router = make_router("Changes")


@router.get(SKILL + "/diff")
async def diff_skill_versions(
    registry: Reg,
    actor: Actor,
    id: str,
    old: Annotated[
        str | None, Query(alias="from", description="By default, the release before `to`.")
    ] = None,
    new: Annotated[str | None, Query(alias="to", description="By default, the highest version.")] = None,
) -> ContractDiff:
    """Compares the contracts of two versions, and gives the version bump that the change needs."""
    return await diff_versions(registry.db, actor, id, old, new)


@router.get(SKILL + "/history")
async def get_skill_history(
    registry: Reg, actor: Actor, id: str, paging: Params[Paging]
) -> Page[HistoryEntry]:
    """Lists every version that was ever published, highest first, with its changelog."""
    return await history(registry.db, actor, id, paging)


@router.get(VERSION + "/review")
async def get_review_sheet(registry: Reg, actor: Actor, id: str, version: str) -> ReviewSheet:
    """Returns what a reviewer needs: the risks, who is affected, the contract diff and the comments."""
    return await review_sheet(registry.db, registry.settings, registry.catalog, actor, id, version)


@router.get(VERSION + "/comments")
async def list_version_comments(
    registry: Reg, actor: Actor, id: str, version: str, paging: Params[Paging]
) -> Page[Comment]:
    """Lists the comments of a version's review."""
    return await list_comments(registry.db, actor, id, version, paging)


@router.post(VERSION + "/comments", status_code=201)
async def add_version_comment(
    registry: Reg, actor: Actor, id: str, version: str, body: NewComment
) -> Comment:
    """Adds a comment to a version's review."""
    return await comment(registry.db, actor, id, version, body)


@router.get(VERSION + "/callers")
async def list_version_callers(registry: Reg, actor: Actor, id: str, version: str) -> Callers:
    """Lists who has called this version, the latest first."""
    return await list_callers(registry.db, registry.calls, actor, id, version)
