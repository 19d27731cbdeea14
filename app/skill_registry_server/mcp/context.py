"""The caller of an MCP request, and what its program sends besides the model's arguments."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Self

from starlette.requests import Request

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.listing import ListFilter
from skill_registry_server.catalog.views import View
from skill_registry_server.core.errors import Invalid
from skill_registry_server.registry import Registry
from skill_registry_server.web.requests import read_context, registry_of

META = "skill-registry/"
_NO_FILTER = ListFilter()


@dataclass(slots=True)
class McpRequestContext:
    registry: Registry
    principal: Principal
    headers: dict[str, str]
    context: dict[str, Any] | None
    selection: ListFilter = _NO_FILTER
    is_search_mode: bool = False

    @classmethod
    def of(cls, request: Request, principal: Principal) -> Self:
        headers = {
            name.decode("latin-1"): value.decode(errors="replace") for name, value in request.scope["headers"]
        }
        context = read_context(request, headers.get("skill-context"))
        ctx = cls(registry_of(request), principal, headers, context)
        if request.scope["query_string"]:
            query = request.query_params
            if query.get("mode", "list") not in ("list", "search"):
                raise Invalid("`mode` is `list` or `search`.")
            ctx.is_search_mode = query.get("mode") == "search"
            ctx.selection = ListFilter(
                query.get("domain"),
                query.get("tag"),
                ListFilter.keys(query.getlist("ids")),
                query.get("include_unavailable") in ("true", "1"),
            )
        return ctx

    def with_meta(self, meta: Mapping[str, Any] | None) -> Self:
        """Add the context in a request's `_meta`. The header wins, since a gateway may have set it."""
        context = meta.get(META + "context") if meta else None
        if context is None:
            return self
        if not isinstance(context, dict):
            raise Invalid(f"`{META}context` must be a JSON object.")
        return replace(self, context=context | (self.context or {}))

    def view(self) -> View:
        return self.registry.catalog.view(self.principal, self.context)

    async def view_in_turn(self) -> View:
        return await self.registry.catalog.view_in_turn(self.principal, self.context)

    def refreshed(self) -> Self:
        """A copy with the principal's latest state, for a stream. Raises once the token has ended."""
        self.registry.require_fresh()
        return replace(self, principal=self.registry.catalog.directory.current(self.principal))


current_context: ContextVar[McpRequestContext] = ContextVar("current_context")
"""For the one callback to which the SDK passes no request."""
