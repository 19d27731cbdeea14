"""Callable skills as tools."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.formats import Shape, limit_warning, result_tool
from skill_registry_server.catalog.formats.schemas import for_mcp
from skill_registry_server.catalog.list_body import GAP, Entries, ListBody
from skill_registry_server.catalog.listing import encoder
from skill_registry_server.catalog.offers import IS_CALLABLE, IS_CORE
from skill_registry_server.catalog.permission import Access
from skill_registry_server.catalog.views import View
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import Invalid, RegistryError
from skill_registry_server.core.semver import check_range
from skill_registry_server.invoke.call import Call
from skill_registry_server.invoke.channel import Channel, ProgressCallback
from skill_registry_server.mcp import search_mode
from skill_registry_server.mcp.context import META, McpRequestContext
from skill_registry_server.mcp.results import tool_result
from skill_registry_server.telemetry.tracing import is_traceparent, trace_id_of
from skill_registry_server.validation.schema_graph import Schema


async def tool_list(ctx: McpRequestContext, view: View) -> ListBody:
    """The JSON array of the caller's tools."""
    is_modern = ctx.headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS
    shape: Shape = "mcp-modern" if is_modern else "mcp"

    async def build() -> ListBody:
        skills, built_in = _listed(ctx, view)
        fillings = [Entries(skills, encoder(shape))] if skills.mask else []
        return await ListBody.of(view, jsontext.encode([GAP] * len(fillings) + built_in), *fillings)

    return await ctx.selection.cached(view, ("tools/list", shape, ctx.is_search_mode), build)


def list_warning(ctx: McpRequestContext, view: View) -> dict[str, Any]:
    """The `_meta` of a list that is too long for a host to pass on."""
    skills, built_in = _listed(ctx, view)
    warning = limit_warning("mcp", skills.size + len(built_in))
    return {"_meta": {META + "warning": warning}} if warning else {}


def _listed(ctx: McpRequestContext, view: View) -> tuple[View, list[Any]]:
    """The skills to list, and the registry's own tools."""
    skills = ctx.selection.listed(view).only(view.table.having(IS_CALLABLE))
    built_in: list[Any] = []
    if ctx.is_search_mode:
        skills = skills.only(view.table.having(IS_CORE)).filter(search_mode.is_listed)
        built_in += search_mode.TOOLS
    # It is listed before any result needs it, since a host may never list again.
    if reader := result_tool("mcp", skills.size + len(built_in)):
        built_in.append(reader)
    return skills, built_in


def schema_with_headers(ctx: McpRequestContext, name: object) -> Schema | None:
    """A tool's input schema, if it asks clients to repeat some arguments as headers."""
    release = find_release(ctx, name, _header_schema)
    return _header_schema(release) if release else None


def find_release(ctx: McpRequestContext, name: object, test: Callable[[Release], object]) -> Release | None:
    """The caller's version of a tool, if it passes a test that few do. It is resolved only if some version does."""
    catalog = ctx.registry.catalog
    skill = catalog.skills.find(name) if isinstance(name, str) else None
    if not (skill and any(test(release) for release in skill.releases if release.is_live)):
        return None
    access = catalog.access(ctx.principal, skill.key, None, ctx.context)
    return access.release if isinstance(access, Access) and test(access.release) else None


def _header_schema(release: Release) -> Schema | None:
    if "x-mcp-header" not in release.cache:
        listed = for_mcp(release.manifest.parameters)
        release.cache["x-mcp-header"] = listed if b'"x-mcp-header"' in jsontext.encode(listed) else None
    schema: Schema | None = release.cache["x-mcp-header"]
    return schema


async def call(
    ctx: McpRequestContext,
    name: str,
    arguments: Any,
    meta: Mapping[str, Any] | None,
    channel: Channel,
    on_progress: ProgressCallback | None,
    invoke: Callable[[Call], Awaitable[dict[str, Any]]],
) -> dict[str, Any]:
    """Serve `tools/call`. Every failure is a result, so that the model gets to read it."""
    registry, meta = ctx.registry, meta or {}
    try:
        ctx = ctx.with_meta(meta)
        decision_id = _meta_text(meta, "decision-id")
        traceparent = _traceparent(ctx, meta)
        trace_id = _meta_text(meta, "trace-id", 200) or trace_id_of(traceparent)
        if ctx.is_search_mode and name == search_mode.SEARCH:
            return await search_mode.search_skills(ctx, arguments, trace_id)
        if ctx.is_search_mode and name == search_mode.INVOKE:
            chosen = search_mode.parse_call(arguments)
            name, arguments, decision_id = chosen.skill, chosen.arguments, decision_id or chosen.decision_id
        invocation = Call(
            ctx.principal,
            name,
            arguments,
            _meta_version(meta),
            ctx.context,
            trace_id=trace_id,
            decision_id=decision_id,
            verbatim=True,
            for_model=meta.get(META + "for-model") is not False,
            channel=channel,
            on_progress=on_progress,
            idempotency_key=_meta_text(meta, "idempotency-key") or ctx.headers.get("idempotency-key"),
            traceparent=traceparent,
        )
    except RegistryError as error:
        return tool_result(registry.catalog.skills, registry.invoker.reject(error))
    return await invoke(invocation)


def _traceparent(ctx: McpRequestContext, meta: Mapping[str, Any]) -> str | None:
    for value in (meta.get("traceparent"), ctx.headers.get("traceparent")):
        if isinstance(value, str) and is_traceparent(value):
            return value
    return None


def _meta_text(meta: Mapping[str, Any], name: str, max_length: int = 255) -> str | None:
    value = meta.get(META + name)
    if value is None or (isinstance(value, str) and len(value) <= max_length):
        return value
    raise Invalid(f"`{META}{name}` must be a string of {max_length} characters at most.")


def _meta_version(meta: Mapping[str, Any]) -> str | None:
    versions = _meta_text(meta, "version")
    try:
        return check_range(versions) if versions else None
    except ValueError as error:
        raise Invalid(f"`{META}version`: {error}") from None


def protocol_error(error: RegistryError) -> MCPError:
    code = INVALID_PARAMS if error.status < 500 else INTERNAL_ERROR
    return MCPError(code, error.detail, {"code": error.code, **error.extra})
