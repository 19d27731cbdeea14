"""Publishing an approved version, or promoting a canary. Slow checks run before the lock is taken."""

import asyncio
import random
import time
from typing import NamedTuple

from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.directory import Directory
from skill_registry_server.catalog.entries import Canary
from skill_registry_server.core.errors import Conflict, Forbidden, RegistryError
from skill_registry_server.core.model import Model
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import SYSTEM, Change
from skill_registry_server.db.tables.skills import LIVE, Status, VersionRow
from skill_registry_server.invoke.executors.destination import find_destination
from skill_registry_server.invoke.failures import Failure
from skill_registry_server.lifecycle.canaries.canary import canary_of, store_widening
from skill_registry_server.lifecycle.dependencies.checks import check_dependencies
from skill_registry_server.lifecycle.dependencies.dependents import split_warnings
from skill_registry_server.lifecycle.domains import check_domain
from skill_registry_server.lifecycle.records import VersionRecord, version_record
from skill_registry_server.lifecycle.registration.version_bump import check_bump
from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.manifest.fields import Name, skill_key
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.storage import to_stored
from skill_registry_server.registry import Registry
from skill_registry_server.search.golden.gate import GateOutdated, GateResult, pass_gate, require_current_gate
from skill_registry_server.skills.lookup import owned_version
from skill_registry_server.skills.quorum import reopen_reviews, require_approvals
from skill_registry_server.skills.status import record_event, require_content, require_status, set_status

_RETRY_SECONDS = 30


class PublishRequest(Model, json_schema_extra={"examples": [{}, {"canary_percent": 10}]}):
    canary_percent: float | None = Field(
        default=None, gt=0, le=100, description="The share of agents that get it."
    )
    canary_agents: list[Name] = Field(default_factory=list, max_length=1000)

    @property
    def is_canary(self) -> bool:
        return self.canary_percent is not None or bool(self.canary_agents)


class PublishPlan(NamedTuple):
    """What the checks outside the lock passed."""

    skill_id: str
    version: str
    source_hash: str
    request: PublishRequest
    gate: GateResult | None
    """None if the version was live already, and nothing was checked."""
    promotion_only: bool


async def publish(
    registry: Registry,
    actor: Principal,
    skill_id: str,
    version: str,
    request: PublishRequest,
    *,
    promotion_only: bool = False,
) -> VersionRecord:
    """Start over if another release or a new golden case lands between the checks and the lock."""
    started = time.monotonic()
    while True:
        try:
            async with registry.db.read() as session:
                cleared = await plan_publication(
                    registry, session, actor, skill_id, version, request, promotion_only
                )
            async with registry.db.change(actor.name) as change:
                return await store_publication(registry.settings, registry.catalog, change, actor, cleared)
        except GateOutdated:
            elapsed = time.monotonic() - started
            if elapsed > _RETRY_SECONDS:
                raise
            # Jitter spreads out the publications that lost to the same one.
            await asyncio.sleep(random.uniform(0, min(elapsed, 1)))


async def promote(registry: Registry, actor: Principal, skill_id: str, version: str) -> VersionRecord:
    """Give a canary to everyone, if it passes review and the golden cases as the catalog is now."""
    return await publish(registry, actor, skill_id, version, PublishRequest(), promotion_only=True)


def _is_live(row: VersionRow, promotion_only: bool) -> bool:
    """Raise if the status does not fit: publishing must not revive a deprecated version, nor promoting any."""
    if promotion_only:
        require_status(row, "promote it", LIVE)
    elif row.status == Status.DEPRECATED:
        require_status(row, "publish it", [Status.APPROVED, Status.ROLLED_BACK])
    return row.status in LIVE


def _is_promotion(row: VersionRow, request: PublishRequest) -> bool:
    return row.status in LIVE and row.canary is not None and not request.is_canary


async def plan_publication(
    registry: Registry,
    session: AsyncSession,
    actor: Principal,
    skill_id: str,
    version: str,
    request: PublishRequest,
    promotion_only: bool = False,
) -> PublishPlan:
    row = await owned_version(session, actor, skill_id, version)
    is_live, gate = _is_live(row, promotion_only), None
    if not is_live or _is_promotion(row, request):
        if unsupported := row.manifest.unsupported:
            detail = f"{row.skill.id} {row.version} cannot be published: {unsupported.reason}."
            raise Conflict(detail, code="unsupported_version")
        require_approvals(registry.settings, row)
        if not is_live:
            await check_bump(row.skill, row.manifest, row.source_hash)
        gate = await pass_gate(registry.search, registry.follower, session, actor, row)
    return PublishPlan(skill_id, version, row.source_hash, request, gate, promotion_only)


async def store_publication(
    settings: Settings, catalog: Catalog, change: Change, actor: Principal, cleared: PublishPlan
) -> VersionRecord:
    row = await owned_version(change.session, actor, cleared.skill_id, cleared.version)
    request, is_live = cleared.request, _is_live(row, cleared.promotion_only)
    if is_live and not _is_promotion(row, request):
        if row.canary:
            # A late retry must not fail because the share has grown since.
            percent = max(request.canary_percent or 0, canary_of(row).percent)
            store_widening(settings, change, row, percent, request.canary_agents)
        return version_record(settings, row)
    require_content(row, cleared.source_hash)
    require_approvals(settings, row)
    if cleared.gate is None:
        raise GateOutdated
    await require_current_gate(change, cleared.gate)

    previous = row.skill.current
    if is_live:
        row.canary = None
        record_event(change, row, "skill.canary_promoted")
    else:
        await _make_live(catalog, change, row, request)
    reopen_reviews(settings, change, row.skill, previous)
    record = version_record(settings, row)
    record.findings.extend(cleared.gate.findings)
    record.findings.extend(split_warnings(catalog.skills, actor, row))
    return record


async def _make_live(catalog: Catalog, change: Change, row: VersionRow, request: PublishRequest) -> None:
    require_destination(catalog.directory, row.manifest, row.skill.owner)
    await check_domain(catalog.directory, change.session, row.manifest, row.skill.owner)
    await check_bump(row.skill, row.manifest, row.source_hash)
    await check_dependencies(change.session, catalog.skills, row)

    canary = Canary(
        percent=request.canary_percent or 0, agents=tuple(request.canary_agents), since=change.now
    )
    row.canary = to_stored(canary) if request.is_canary else None
    row.published_at = row.published_at or change.now
    row.deprecation = row.reason = None
    set_status(
        change, row, Status.PUBLISHED, "skill.published", source_hash=row.source_hash, canary=row.canary
    )


def require_destination(directory: Directory, manifest: Manifest, team: str) -> None:
    if isinstance(manifest.executor, RemoteExecutor):
        try:
            find_destination(directory, manifest.executor, team)
        except Failure as failure:
            raise Conflict(failure.message, code="executor_not_ready") from None


async def publish_if_asked(registry: Registry, record: VersionRecord) -> VersionRecord:
    """Publishes in the name of whoever asked for it. If that is refused, the version stays approved."""
    if record.status != Status.APPROVED or record.publish_for is None:
        return record
    try:
        submitter = registry.catalog.directory.principals.get(record.publish_for)
        if submitter is None:
            raise Forbidden(f"{record.publish_for}, who asked for it, has been revoked.")
        return await publish(registry, submitter, record.id, record.version, PublishRequest())
    except RegistryError as error:
        async with registry.db.change(SYSTEM) as change:
            details = {"skill": record.id, "version": record.version, "code": error.code}
            change.record("review.publication_refused", skill_key(record.id), record.owner, **details)
        finding = Finding(code=error.code, message=f"It was not published: {error.detail}")
        return record.model_copy(update={"findings": [finding, *record.findings]})
