"""The two clients. They differ only in how they run the steps of an operation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar, Unpack

import httpx

from skill_registry.address import locate
from skill_registry.agent.calls import CallOptions, Calls
from skill_registry.agent.lists import Listing, Lists
from skill_registry.agent.models import Answer, Found, Json, Skill, ToolFormat
from skill_registry.agent.pull import Pulled, pull
from skill_registry.agent.steps import Steps, run, run_async
from skill_registry.agent.wire import Wire

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)
SearchFormat = ToolFormat | Literal["prompt"] | None


class _Base(Generic[Http]):
    _http_class: type[Http]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        context: Json | None = None,
        domain: str | None = None,
        tag: str | None = None,
        ids: Sequence[str] = (),
        include_unavailable: bool = False,
        refresh_seconds: float = 30,
        **http_options: Any,
    ) -> None:
        """`domain`, `tag` and `ids` narrow the list. Other options, such as `timeout`, go to httpx."""
        address = locate(url, token)
        headers = httpx.Headers(http_options.pop("headers", None))
        headers["Authorization"] = f"Bearer {address.token}"
        # A proxy named in the environment must not be handed the token of a local registry.
        http_options.setdefault("trust_env", not address.is_local)
        # No cap on connections, so that slow skills cannot make the others queue.
        http_options.setdefault("limits", httpx.Limits(max_keepalive_connections=20))
        self._http: Http = self._http_class(base_url=address.url, headers=headers, **http_options)
        self._wire = Wire(self._http, self._http.timeout if "timeout" in http_options else None)
        self._context = context or {}
        filters = {
            "domain": domain or "",
            "tag": tag or "",
            "ids": ids if isinstance(ids, str) else ",".join(ids),
        }
        filters["include_unavailable"] = "true" if include_unavailable else ""
        self._lists = Lists(self._wire, filters, refresh_seconds)
        self._calls = Calls(self._wire, self._lists, self._context)

    def _show(self, format: str | None, context: Json | None) -> Steps[Listing]:
        context = self._context | (context or {})
        if format:
            # Calls need each skill's level and timeout, which only the plain list has.
            yield from self._lists.get(None, context)
        return (yield from self._lists.show(format, context))

    def _search(
        self, query: str, k: int, format: SearchFormat, context: Json | None, **more: Any
    ) -> Steps[Found]:
        body = {"query": query, "k": k, "context": self._context | (context or {}), **more}
        params = {"format": format} if format else {}
        found = Found.from_json((yield from self._wire.json("POST", "/v1/search", json=body, params=params)))
        self._lists.note_found(found.core + found.results)
        return found

    def _verify(self, answer: Answer | Json) -> Steps[bool]:
        body = answer.body if isinstance(answer, Answer) else answer
        if not body.get("receipt"):
            return False
        verdict = yield from self._wire.json("POST", "/v1/receipts/verify", json=body)
        return verdict["valid"] is True


class Client(_Base[httpx.Client]):
    """An agent's way to the registry. As a context manager, it loads the list on entry."""

    _http_class = httpx.Client

    def __enter__(self) -> Self:
        try:
            self.skills()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def skills(self, *, context: Json | None = None) -> list[Skill]:
        """The skills that this agent may use, no older than `refresh_seconds` unless the registry is down."""
        return list(run(self._show(None, context), self._http).skills)

    def tools(self, format: ToolFormat, *, context: Json | None = None) -> list[Any]:
        """The same skills, as the `tools` of a provider's request."""
        return list(run(self._show(format, context), self._http).body["tools"])

    def prompt(self, *, context: Json | None = None) -> str:
        """The same skills, as text for a system prompt."""
        return str(run(self._show("prompt", context), self._http).body["prompt"])

    def refresh(self, wait: float = 0) -> bool:
        """Checks the list now, waiting up to `wait` seconds for a change. True if it changed."""
        return run(self._lists.refresh(self._context, wait), self._http)

    def search(
        self, query: str, k: int = 5, *, format: SearchFormat = None, context: Json | None = None, **more: Any
    ) -> Found:
        """The best skills for a request. `more` holds other fields of the search's body."""
        return run(self._search(query, k, format, context, **more), self._http)

    def invoke(self, skill: str, arguments: Json | None = None, **options: Unpack[CallOptions]) -> Answer:
        """Calls a skill. A failure is returned, not raised."""
        return run(self._calls.invoke(skill, arguments, **options), self._http)

    def run_tool_call(self, call: object, **options: Unpack[CallOptions]) -> Any:
        """Takes a tool call of OpenAI, Anthropic or Gemini, and gives the tool result to send back."""
        return run(self._calls.run_tool_call(call, **options), self._http)

    def verify(self, answer: Answer | Json) -> bool:
        """Whether the registry gave this very answer."""
        return run(self._verify(answer), self._http)

    def pull(
        self, folder: str | Path, names: Sequence[str] = (), *, force: bool = False, prune: bool = False
    ) -> list[Pulled]:
        """Installs or updates instruction skills as Agent Skills folders."""
        return run(pull(self._wire, Path(folder), names, self._context, force=force, prune=prune), self._http)


class AsyncClient(_Base[httpx.AsyncClient]):
    """`Client` for asyncio: the same methods, awaited."""

    _http_class = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        try:
            await self.skills()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def skills(self, *, context: Json | None = None) -> list[Skill]:
        return list((await run_async(self._show(None, context), self._http)).skills)

    async def tools(self, format: ToolFormat, *, context: Json | None = None) -> list[Any]:
        return list((await run_async(self._show(format, context), self._http)).body["tools"])

    async def prompt(self, *, context: Json | None = None) -> str:
        return str((await run_async(self._show("prompt", context), self._http)).body["prompt"])

    async def refresh(self, wait: float = 0) -> bool:
        return await run_async(self._lists.refresh(self._context, wait), self._http)

    async def search(
        self, query: str, k: int = 5, *, format: SearchFormat = None, context: Json | None = None, **more: Any
    ) -> Found:
        return await run_async(self._search(query, k, format, context, **more), self._http)

    async def invoke(
        self, skill: str, arguments: Json | None = None, **options: Unpack[CallOptions]
    ) -> Answer:
        return await run_async(self._calls.invoke(skill, arguments, **options), self._http)

    async def run_tool_call(self, call: object, **options: Unpack[CallOptions]) -> Any:
        return await run_async(self._calls.run_tool_call(call, **options), self._http)

    async def verify(self, answer: Answer | Json) -> bool:
        return await run_async(self._verify(answer), self._http)

    async def pull(
        self, folder: str | Path, names: Sequence[str] = (), *, force: bool = False, prune: bool = False
    ) -> list[Pulled]:
        return await run_async(
            pull(self._wire, Path(folder), names, self._context, force=force, prune=prune), self._http
        )
