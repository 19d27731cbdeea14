"""Health probes. A version whose probe keeps failing leaves lists and search until it passes again."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa

from skill_registry_server.access.principal import Principal
from skill_registry_server.calls.record import EXECUTOR_FAILURES
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.follower import Follower
from skill_registry_server.catalog.permission import Access, stopped
from skill_registry_server.core.background import logged
from skill_registry_server.core.clock import Clock
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.core.ids import new_id
from skill_registry_server.db.database import SYSTEM, Database
from skill_registry_server.db.tables.health import ProbeRow
from skill_registry_server.invoke.call import Call
from skill_registry_server.invoke.executors.destination import Destination, find_destination
from skill_registry_server.invoke.pipeline import Invoker
from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.model import HealthCheck
from skill_registry_server.masking.masker import mask_text
from skill_registry_server.outbound.client import ConnectionPool, HttpClient
from skill_registry_server.outbound.outcome import try_sending

TIMEOUT_SECONDS = 5
_AT_ONCE = 100


class _Inconclusive(Exception):
    """The probe did not get to test the executor, so the last result stands."""


async def run_probes(
    db: Database, catalog: Catalog, follower: Follower, invoker: Invoker, outbound: HttpClient
) -> None:
    """Probes every live version that is due."""
    skills, now = catalog.skills, db.clock.now()
    if not skills.probed:
        return
    async with db.read() as session:
        rows = {(row.key, row.version): row for row in await session.scalars(sa.select(ProbeRow))}
    turns = asyncio.Semaphore(_AT_ONCE)

    async def probe(release: Release, health: HealthCheck, last: ProbeRow | None) -> None:
        async with turns:
            with logged("probe"), suppress(_Inconclusive):
                await _store(
                    db,
                    follower,
                    release,
                    health,
                    last,
                    await _check(catalog, db.clock, invoker, outbound, release, health),
                )

    due = []
    for release in [release for releases in skills.probed.values() for release in releases]:
        health, last = release.manifest.health, rows.get((release.skill.key, release.version))
        if health is None or stopped(skills, release):
            continue
        if last is None or last.checked_at + timedelta(seconds=health.interval_seconds) <= now:
            due.append(probe(release, health, last))
    await asyncio.gather(*due)


async def _check(
    catalog: Catalog,
    clock: Clock,
    invoker: Invoker,
    outbound: HttpClient,
    release: Release,
    health: HealthCheck,
) -> str | None:
    """What is wrong, if anything."""
    if health.arguments is not None:
        return await _sample_call(catalog, invoker, release, health)
    try:
        to = _destination(catalog, release, health)
    except RegistryError as error:
        return error.detail
    headers = to.credentials(new_id(clock.time()), clock.now(), b"")
    sending = outbound.send("GET", to.url, headers, pool=ConnectionPool.FRESH)
    outcome = await try_sending(sending, TIMEOUT_SECONDS)
    if outcome.is_local:
        raise _Inconclusive
    return outcome.error


def _destination(catalog: Catalog, release: Release, health: HealthCheck) -> Destination:
    """A `path` is on the executor's own address, so it gets the executor's secret; a `url` never does."""
    executor = release.manifest.executor
    if health.url or not isinstance(executor, RemoteExecutor):
        return Destination(health.url or "")
    root = executor.url and "/".join(executor.url.partition("?")[0].split("/")[:3])
    moved = {"url": f"{root}{health.path}"} if root else {"path": health.path}
    return find_destination(catalog.directory, executor.model_copy(update=moved), release.skill.owner)


async def _sample_call(
    catalog: Catalog, invoker: Invoker, release: Release, health: HealthCheck
) -> str | None:
    policy = catalog.skills.standing(release).policy
    if policy.level is not Level.READ:
        # A composite's steps can come to write after it was reviewed.
        return None
    deadline = asyncio.get_running_loop().time() + 6 * TIMEOUT_SECONDS
    call = Call(Principal(SYSTEM), release.skill.id, health.arguments, source="probe", deadline=deadline)
    answer = await invoker.invoke(call, Access(release, policy._replace(requires_approval=False)))
    if answer.code in ("overloaded", "rate_limited", "internal_error"):
        raise _Inconclusive
    return answer.code if answer.code in EXECUTOR_FAILURES | {"executor_rejected"} else None


async def _store(
    db: Database,
    follower: Follower,
    release: Release,
    health: HealthCheck,
    last: ProbeRow | None,
    error: str | None,
) -> None:
    error = error and mask_text(error)
    failures = (last.failures if last else 0) + 1 if error else 0
    skill = release.skill
    row = ProbeRow(
        key=skill.key,
        version=release.version,
        healthy=failures < health.failures,
        failures=failures,
        detail=error,
        checked_at=db.clock.now(),
    )
    if row.healthy == (last is None or last.healthy):
        async with db.transaction() as session:
            await session.merge(row)
        return
    async with db.change(SYSTEM) as change:
        await change.session.merge(row)
        event = "skill.probe_passed" if row.healthy else "skill.probe_failed"
        change.record(event, skill.key, skill.owner, skill=skill.id, version=release.version, detail=error)
    await follower.wait_for_workers()
