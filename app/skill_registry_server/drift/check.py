"""Checks one server: compares each of its live versions with its tool, and stores what is new."""

import asyncio
from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from skill_registry_server.catalog.entries import Release
from skill_registry_server.core import jsontext
from skill_registry_server.core.background import log_failures
from skill_registry_server.db.database import SYSTEM, Database
from skill_registry_server.db.tables.drift import DriftRow
from skill_registry_server.db.tables.skills import VersionRow
from skill_registry_server.drift.comparison import Drift, compare, first_baseline, read_tool, recorded_tool
from skill_registry_server.drift.proposal import Proposal, prepare_proposal, store_proposal
from skill_registry_server.drift.servers import ToolServer
from skill_registry_server.importers.result import origin_of
from skill_registry_server.manifest.executors.mcp import McpExecutor
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.stored_manifest import load_manifest
from skill_registry_server.registry import Registry
from skill_registry_server.skills.lookup import find_skill
from skill_registry_server.skills.merge_bases import import_base

CONFIRM_SECONDS = 3
_CHANGES_IN_EVENT = 20
_Verdict = tuple[Release, str | None]
"""A version, and why it must stop."""


class _Result(NamedTuple):
    release: Release
    row: DriftRow
    proposal: Proposal | None


def is_superseded(release: Release) -> bool:
    current = release.skill.current
    return current is not None and release.semver < current.semver


async def check_server(registry: Registry, server: ToolServer) -> None:
    """Raises `NoToolList` unless the server gives its whole list.

    A server that is starting may list too few tools, and its replicas may disagree. So it takes a second list to
    miss a tool, or to lift a stop.
    """
    if unconfirmed := await _check(registry, server, set()):
        await asyncio.sleep(CONFIRM_SECONDS)
        await _check(registry, server, unconfirmed)


async def _check(registry: Registry, server: ToolServer, seen: set[_Verdict]) -> set[_Verdict]:
    """Store what one list shows. Verdicts that need a second list are returned instead, unless already `seen`."""
    db, listed_at, unconfirmed = registry.db, registry.clock.now(), set()
    tools = await server.tools()
    query = sa.select(DriftRow).where(DriftRow.key.in_({release.skill.key for release in server.releases}))
    stored = {(row.key, row.version): row for row in await db.scalars(query)}
    changed: dict[str, list[tuple[Release, dict[str, Any] | None, DriftRow | None]]] = defaultdict(list)
    for release in server.releases:
        tool, last = tools.get(_tool_name(release.manifest)), stored.get((release.skill.key, release.version))
        if last is None or last.digest != jsontext.digest(tool):
            changed[release.skill.key].append((release, tool, last))
        await asyncio.sleep(0)
    for versions in changed.values():
        with log_failures("drift"):
            news = []
            for release, tool, last in versions:
                result = await _compare(registry, release, tool, last, listed_at)
                verdict, was_stopped = (release, result.row.reason), bool(last and last.reason)
                needs_second_list = tool is None if result.row.reason else was_stopped
                if needs_second_list and verdict not in seen:
                    unconfirmed.add(verdict)
                elif _is_news(result, last):
                    news.append(result)
                else:
                    await db.write(
                        _upsert(db, result.row, DriftRow.reason.is_not_distinct_from(result.row.reason))
                    )
            if news:
                await _announce(registry, news)
    if changed:
        await registry.follower.catch_up()
    return unconfirmed


def _tool_name(manifest: Manifest) -> str:
    return manifest.executor.tool if isinstance(manifest.executor, McpExecutor) else ""


async def _base(db: Database, release: Release) -> Manifest | None:
    """What the version was imported as, unless the team has since pointed it at another tool."""
    if not origin_of(release.manifest):
        return None  # The nearest import may be a draft that nobody has reviewed.
    async with db.read() as session:
        skill = await find_skill(session, release.skill.key)
        rows: list[VersionRow] = skill.versions if skill else []
        base = await import_base(session, next(row for row in rows if row.version == release.version))
    return base if base and _tool_name(base) == _tool_name(release.manifest) else None


async def _compare(
    registry: Registry,
    release: Release,
    tool: dict[str, Any] | None,
    last: DriftRow | None,
    listed_at: datetime,
) -> _Result:
    manifest, base = release.manifest, await _base(registry.db, release)
    baseline, proposal = last.baseline if last else None, None
    now = await asyncio.to_thread(read_tool, tool, manifest)
    if isinstance(now, Drift):
        # A server need not list every tool that it has, so one that was never seen is not missed.
        drift = now if baseline or origin_of(manifest) else Drift([])
    else:
        if (reviewed := recorded_tool(base)) is None:
            hints = (tool or {}).get("annotations") or {}
            baseline = baseline or jsontext.dumps(first_baseline(base, manifest, now, hints).document())
            reviewed = load_manifest(baseline, manifest.id, manifest.version)
        drift = await asyncio.to_thread(compare, reviewed, now, manifest)
        if (
            tool
            and drift.changes
            and release is next(each for each in release.skill.releases if each.is_live)
        ):
            with log_failures("drift proposal"):
                proposal = await prepare_proposal(registry, release, base, reviewed, tool)
    row = DriftRow(
        key=release.skill.key,
        version=release.version,
        baseline=baseline,
        digest=jsontext.digest(tool),
        listed_at=listed_at,
        changes=[each.model_dump(mode="json") for each in drift.changes],
        reason=drift.reason,
        draft=last.draft if last else None,
    )
    return _Result(release, row, proposal)


def _is_news(result: _Result, last: DriftRow | None) -> bool:
    """Whether the owner should hear of it. Of a superseded version, only a stop and its end count."""
    reason, changes = (last.reason, last.changes) if last else (None, [])
    return result.row.reason != reason or (
        result.row.changes != changes and not is_superseded(result.release)
    )


def _upsert(db: Database, row: DriftRow, *conditions: sa.ColumnElement[bool]) -> sa.Executable:
    values = {column.name: getattr(row, column.name) for column in DriftRow.__table__.columns}
    insert = db.dialect.insert(DriftRow).values(values)
    is_later = DriftRow.listed_at <= row.listed_at
    return insert.on_conflict_do_update(
        index_elements=["key", "version"], set_=values, where=sa.and_(is_later, *conditions)
    )


async def _announce(registry: Registry, results: list[_Result]) -> None:
    """Store the news about one skill's versions, highest first, with one event and at most one draft."""
    skill, news = results[0].release.skill, []
    async with registry.db.change(SYSTEM) as change:
        for result in results:
            row = result.row
            # Another worker may have stored the same, or seen a later list.
            last = await change.session.get(DriftRow, (row.key, row.version))
            if _is_news(result, last) and not (last and last.listed_at > row.listed_at):
                row.draft = None
                if result.proposal:
                    with log_failures("drift proposal"):  # The version is stopped all the same.
                        row.draft = await store_proposal(registry, change, result.proposal)
                await change.session.execute(_upsert(registry.db, row))
                news.append(row)
        if news:
            first = next((row for row in news if row.changes), news[0])
            change.record(
                "skill.drifted" if first.changes else "skill.drift_reverted",
                skill.key,
                skill.owner,
                skill=skill.id,
                version=first.version,
                reason=first.reason,
                stopped=[row.version for row in news if row.reason],
                changes=[each["message"] for each in first.changes[:_CHANGES_IN_EVENT]],
                draft=first.draft,
            )
