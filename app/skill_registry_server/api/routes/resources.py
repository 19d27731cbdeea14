from typing import Annotated

from fastapi import Header, Query, Request

from skill_registry_server.api.routing import Actor, Reg, make_router
from skill_registry_server.core.model import Model
from skill_registry_server.core.payloads import PayloadObject
from skill_registry_server.web.requests import read_context

router = make_router("Agents")


class ResourceContents(Model):
    contents: list[PayloadObject]


@router.get("/resources")
async def read_resource(
    registry: Reg,
    actor: Actor,
    request: Request,
    uri: str,
    skill: Annotated[str | None, Query(description="Needed only if several gave you this URI.")] = None,
    skill_context: Annotated[str | None, Header()] = None,
) -> ResourceContents:
    """Reads the `resource_link` that a call gave you. Each part has a `uri`, and `text` or a base64 `blob`."""
    context = read_context(request, skill_context)
    return ResourceContents(contents=await registry.invoker.links.read(actor, uri, context, skill))
