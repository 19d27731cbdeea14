"""For large catalogs: the core skills, and two tools that reach all the others."""

from typing import Any

from pydantic import Field

from skill_registry_server.catalog.listing import formatted_skill
from skill_registry_server.catalog.permission import Access
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.model import Model
from skill_registry_server.core.model_errors import parse_model
from skill_registry_server.mcp.context import McpRequestContext
from skill_registry_server.mcp.results import text_result
from skill_registry_server.search.search import SearchRequest, run_search

SEARCH, INVOKE = "search_skills", "invoke_skill"


class SearchSkillsArguments(Model):
    query: str = Field(min_length=1, description="What the user wants done, in a sentence.")
    k: int = Field(default=5, ge=1, le=20, description="How many skills to return at most.")


class CallSkillArguments(Model):
    skill: str = Field(description=f"The skill's name, as {SEARCH} gave it.")
    arguments: Any = Field(default=None, description="An object that fits the skill's inputSchema.")
    decision_id: str | None = Field(
        default=None, max_length=200, description="From the search that found it."
    )


def _schema(model: type[Model], **types: str) -> dict[str, Any]:
    fields = model.model_fields
    return {
        "type": "object",
        "properties": {
            name: {"type": types[name], "description": fields[name].description} for name in fields
        },
        "required": [name for name, field in fields.items() if field.is_required()],
    }


TOOLS = [
    {
        "name": SEARCH,
        "description": "Finds the skills that suit a request, with the arguments that each takes. "
        f"Use it whenever no listed tool fits, then call the best one with {INVOKE}.",
        "inputSchema": _schema(SearchSkillsArguments, query="string", k="integer"),
        "annotations": {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True},
    },
    {
        "name": INVOKE,
        "description": f"Calls a skill that {SEARCH} found. The skill may change things: read its description first.",
        "inputSchema": _schema(CallSkillArguments, skill="string", arguments="object", decision_id="string"),
        "annotations": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False},
    },
]


def is_listed(access: Access) -> bool:
    return access.release.manifest.tier == "core" and access.release.skill.id not in (SEARCH, INVOKE)


def parse_call(arguments: Any) -> CallSkillArguments:
    return parse_model(CallSkillArguments, arguments or {}, _invalid)


async def search_skills(ctx: McpRequestContext, arguments: Any, trace_id: str | None) -> dict[str, Any]:
    search, selection = parse_model(SearchSkillsArguments, arguments or {}, _invalid), ctx.selection
    ids = None if selection.ids is None else sorted(selection.ids)
    fields = dict(search, context=ctx.context, domain=selection.domain, tag=selection.tag, ids=ids)
    request = parse_model(SearchRequest, fields | {"trace_id": trace_id}, _invalid)
    ranking = await run_search(ctx.registry.search, ctx.principal, request)
    skills = [formatted_skill("mcp", hit.access) for hit in ranking.results]
    advice = {} if skills else {"message": ranking.message}
    return text_result({"skills": skills, "decision_id": ranking.decision_id, **advice})


def _invalid(errors: list[FieldError]) -> Invalid:
    return Invalid("Fix the arguments and call again.", code="invalid_arguments", errors=errors)
