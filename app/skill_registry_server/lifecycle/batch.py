"""Many registrations, reviews or publications at once. Each item stands alone, but they share transactions."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.core.errors import Invalid, RegistryError, TooLarge, Unavailable
from skill_registry_server.core.model import Model
from skill_registry_server.core.model_errors import model_errors
from skill_registry_server.db.database import Change
from skill_registry_server.lifecycle.records import VersionRecord
from skill_registry_server.lifecycle.registration.register import (
    RegisterOptions,
    RegisterResult,
    preview_submission,
    read_submission,
    store_submission,
)
from skill_registry_server.lifecycle.release.publish import (
    PublishRequest,
    plan_publication,
    publish,
    publish_if_asked,
    store_publication,
)
from skill_registry_server.lifecycle.reviews.review import ReviewRequest, store_review
from skill_registry_server.registry import Registry
from skill_registry_server.search.golden.gate import GateOutdated
from skill_registry_server.skills.lookup import load_skills

MAX_ITEMS = 500
_ITEMS_PER_TRANSACTION = 50
"""Keeps the lock free for a rollback that cannot wait."""

Outcome = RegisterResult | RegistryError
Request = TypeVar("Request", bound=BaseModel)


class BatchRequest(RegisterOptions):
    action: Literal["register", "review", "publish"]
    items: list[Any] = Field(
        description="Manifests, or `id` and `version` with that step's body. 500 at most."
    )


class _Named(Model):
    id: str
    version: str


class _ReviewItem(_Named, ReviewRequest):
    pass


class _PublishItem(_Named, PublishRequest):
    pass


@dataclass
class _Step:
    """An item that has been read, and waits for the lock."""

    skill_id: str
    store: Callable[[Change], Awaitable[RegisterResult]]
    needs_own_transaction: bool = False


async def run_batch(registry: Registry, actor: Principal, batch: BatchRequest) -> list[Outcome]:
    roles = {"register": [Role.AUTHOR], "review": [Role.REVIEWER], "publish": [Role.AUTHOR, Role.OPS]}
    actor.require(*roles[batch.action])
    if len(batch.items) > MAX_ITEMS:
        raise TooLarge(f"A batch may have {MAX_ITEMS} items; this one has {len(batch.items)}.")
    if batch.dry_run and batch.action != "register":
        raise Invalid("Only `register` has a dry run.")
    outcomes: list[Outcome] = []
    while (start := len(outcomes)) < len(batch.items):
        items = batch.items[start : start + _ITEMS_PER_TRANSACTION]
        try:
            outcomes += await _run_together(registry, actor, batch, items)
        except Unavailable as outage:
            return outcomes + [outage] * (len(batch.items) - start)
    return outcomes


async def _run_together(
    registry: Registry, actor: Principal, batch: BatchRequest, items: list[Any]
) -> list[Outcome]:
    """Stops around a publication that has a say in a golden case: it and the others must see each other."""
    steps: list[_Step | Outcome] = []
    async with registry.db.read() as session:
        if batch.action == "publish":
            await load_skills(session, [str(item.get("id")) for item in items if isinstance(item, dict)])
        for item in items:
            step = await _caught(_prepare(registry, session, actor, batch, item))
            is_alone = isinstance(step, _Step) and step.needs_own_transaction
            if not (is_alone and steps):
                steps.append(step)
            if is_alone:
                break
    async with registry.db.change(actor.name) as change:
        await load_skills(change.session, [step.skill_id for step in steps if isinstance(step, _Step)])
        outcomes = [await _caught(step.store(change)) if isinstance(step, _Step) else step for step in steps]
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, GateOutdated):
            outcomes[index] = await _caught(_publish_alone(registry, actor, items[index]))
        elif isinstance(outcome, RegisterResult) and not batch.dry_run:
            outcomes[index] = outcome._replace(record=await publish_if_asked(registry, outcome.record))
    return outcomes


async def _publish_alone(registry: Registry, actor: Principal, item: Any) -> RegisterResult:
    asked = _read(_PublishItem, item)
    return RegisterResult(await publish(registry, actor, asked.id, asked.version, asked), False)


Value = TypeVar("Value")


async def _caught(work: Awaitable[Value]) -> Value | RegistryError:
    """An operation checks everything before it changes a row, so a refusal leaves nothing to undo."""
    await asyncio.sleep(0)
    try:
        return await work
    except RegistryError as error:
        return error


async def _prepare(
    registry: Registry, session: AsyncSession, actor: Principal, batch: BatchRequest, item: Any
) -> _Step | RegisterResult:
    async def unchanged(record: Awaitable[VersionRecord]) -> RegisterResult:
        return RegisterResult(await record, False)

    if batch.action == "register":
        submission = await read_submission(registry.settings, registry.catalog, actor, item, batch)
        if batch.dry_run:
            return await preview_submission(
                registry.settings, registry.catalog, registry.clock, session, actor, submission
            )
        return _Step(
            submission.manifest.id,
            lambda change: store_submission(
                registry.db, registry.settings, registry.catalog, change, actor, submission
            ),
        )
    if batch.action == "review":
        review = _read(_ReviewItem, item)
        return _Step(
            review.id,
            lambda change: unchanged(
                store_review(registry.settings, change, actor, review.id, review.version, review)
            ),
        )
    asked = _read(_PublishItem, item)
    cleared = await plan_publication(registry, session, actor, asked.id, asked.version, asked)
    return _Step(
        asked.id,
        lambda change: unchanged(
            store_publication(registry.settings, registry.catalog, change, actor, cleared)
        ),
        needs_own_transaction=cleared.gate is not None and cleared.gate.contends,
    )


def _read(model: type[Request], item: Any) -> Request:
    try:
        return model.model_validate(item)
    except ValidationError as error:
        raise Invalid("The item is not valid.", errors=list(model_errors(error, model, item))) from None
