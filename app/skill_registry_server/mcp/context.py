"""Who is asking over MCP, and what their program says beside the model's arguments."""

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
from skill_registry_server.web.requests import read_context

META = "skill-registry/"
_EVERYTHING = ListFilter()


@dataclass(slots=True)
class McpRequestContext:
    registry: Registry
    principal: Principal
    headers: dict[str, str]
    context: dict[str, Any] | None
    selection: ListFilter = _EVERYTHING
    searches: bool = False

    @classmethod
    def of(cls, request: Request, registry: Registry, principal: Principal) -> Self:
        headers = {
            name.decode("latin-1"): value.decode(errors="replace") for name, value in request.scope["headers"]
        }
        asker = cls(registry, principal, headers, read_context(request, headers.get("skill-context")))
        if request.scope["query_string"]:
            query = request.query_params
            if query.get("mode", "list") not in ("list", "search"):
                raise Invalid("`mode` is `list` or `search`.")
            asker.searches = query.get("mode") == "search"
            asker.selection = ListFilter(
                query.get("domain"),
                query.get("tag"),
                ListFilter.keys(query.getlist("ids")),
                query.get("include_unavailable") in ("true", "1"),
            )
        return asker

    def with_meta(self, meta: Mapping[str, Any] | None) -> Self:
        """The header wins over a request's `_meta`, since a gateway may have set it."""
        context = meta.get(META + "context") if meta else None
        if context is None:
            return self
        if not isinstance(context, dict):
            raise Invalid(f"`{META}context` must be a JSON object.")
        return replace(self, context=context | (self.context or {}))

    def view(self) -> View:
        return self.registry.catalog.view(self.principal, self.context)

    def renewed(self) -> Self:
        """For a stream. Raises once the token has ended."""
        self.registry.require_fresh()
        return replace(self, principal=self.registry.catalog.directory.current(self.principal))


asking: ContextVar[McpRequestContext] = ContextVar("asking")
"""For the one callback to which the SDK passes no request."""
