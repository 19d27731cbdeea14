from typing import Annotated, Any

from fastapi import Query, Request, Response

from skill_registry_server.access.principal import Role
from skill_registry_server.api.routing import documented_body, json_response, make_router
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.core.model import ChangeResponse, Model
from skill_registry_server.core.model_errors import parse_model
from skill_registry_server.db.paging import Page
from skill_registry_server.lifecycle.batch import BatchRequest, run_batch
from skill_registry_server.lifecycle.reading import browse
from skill_registry_server.lifecycle.records import SkillRecord, VersionRecord
from skill_registry_server.lifecycle.registration.register import RegisterOptions, RegisterResult, register
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.web.problems import problem_of
from skill_registry_server.web.requests import Actor, Reg, read_document

router = make_router("Skills")
_EXAMPLE = {
    "id": "order_status",
    "version": "1.0.0",
    "permission_level": "read",
    "description": "Use when a customer asks how far along an order is.",
    "parameters": {"order_id": {"type": "string", "description": "As the customer gave it."}},
    "executor": {"type": "http", "url": "http://orders.internal/status"},
}


class ItemResult(Model):
    status: int
    body: dict[str, Any]


class BatchResults(ChangeResponse):
    results: list[ItemResult]


def registered_status(registered: RegisterResult) -> int:
    return 201 if registered.stored else 200


async def registered_response(registry: Reg, registered: RegisterResult, dry_run: bool) -> Response:
    record = registered.record if dry_run else await registry.follower.applied(registered.record)
    return json_response(record, registered_status(registered))


@router.post(
    "/skills",
    status_code=201,
    response_model=VersionRecord,
    responses={200: {"model": VersionRecord, "description": "The same content again, or a dry run."}},
    openapi_extra=documented_body(Manifest, example=_EXAMPLE),
)
async def register_skill(
    registry: Reg, actor: Actor, request: Request, options: Annotated[RegisterOptions, Query()]
) -> Response:
    """Takes a manifest in YAML or JSON. The schema shows its normal form; shorthand is read too."""
    actor.require(Role.AUTHOR)
    registered = await register(
        registry, actor, await read_document(request, code="invalid_manifest"), options
    )
    return await registered_response(registry, registered, options.dry_run)


@router.post(
    "/batch",
    response_model=BatchResults,
    openapi_extra=documented_body(BatchRequest, example={"action": "register", "items": [_EXAMPLE]}),
)
async def batch(
    registry: Reg, actor: Actor, request: Request, options: Annotated[RegisterOptions, Query()]
) -> Response:
    """Registers, reviews or publishes many versions. Each item gets the answer that it would get alone."""
    actor.require(Role.AUTHOR, Role.REVIEWER, Role.OPS)
    document = await read_document(request, registry.settings.max_batch_bytes)
    asked = parse_model(BatchRequest, document).model_copy(update=options.model_dump(exclude_defaults=True))
    outcomes = await run_batch(registry, actor, asked)
    results = [
        ItemResult(status=outcome.status, body=problem_of(outcome))
        if isinstance(outcome, RegistryError)
        else ItemResult(status=registered_status(outcome), body=outcome.record.model_dump(mode="json"))
        for outcome in outcomes
    ]
    released = any(isinstance(each, RegisterResult) and each.record.affects_catalog for each in outcomes)
    pending = await registry.follower.wait_for_workers() if released and not asked.dry_run else []
    return json_response(BatchResults(results=results, pending_workers=pending))


@router.get("/skills")
async def list_skills(
    registry: Reg, actor: Actor, wanted: Annotated[browse.SkillFilter, Query()]
) -> Page[SkillRecord]:
    """Each skill that you may see, once, unpublished ones too."""
    return await browse.list_skills(registry.db, registry.settings, actor, wanted)


@router.get("/skills/{id}")
async def get_skill(registry: Reg, actor: Actor, id: str) -> SkillRecord:
    return await browse.get_skill(registry.db, registry.settings, actor, id)


@router.get("/skills/{id}/versions/{version}")
async def get_version(registry: Reg, actor: Actor, id: str, version: str) -> VersionRecord:
    return await browse.get_version(registry.db, registry.settings, actor, id, version)
