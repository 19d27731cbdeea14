"""The OpenAI-compatible endpoints that the settings name: one for chat, one for embeddings."""

import asyncio
from typing import Any, NamedTuple, TypeVar

import msgspec
from pydantic import SecretStr

from app import jsontext
from app.errors import BadGateway, Unavailable
from app.outbound.client import Outbound, OutboundError
from app.settings import Settings

Reply = TypeVar("Reply")
Message = dict[str, Any]


class Endpoint(NamedTuple):
    outbound: Outbound
    name: str
    url: str
    key: SecretStr | None

    async def post(self, path: str, body: dict[str, Any], reply: type[Reply], seconds: float) -> Reply:
        """Raises BadGateway. Its detail never quotes the reply, which may echo the key."""
        base, mark, query = self.url.partition("?")
        url = base.rstrip("/").removesuffix(path) + path + mark + query
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key.get_secret_value()}"
        try:
            async with asyncio.timeout(seconds):
                answer = await self.outbound.send("POST", url, headers, jsontext.encode(body))
            if answer.status != 200:
                raise self.failure(f"it answered {answer.status}")
            return msgspec.json.decode(answer.body, type=reply)
        except TimeoutError:
            raise self.failure(f"it did not answer in {seconds:g} s") from None
        except OutboundError as error:
            raise self.failure(str(error)) from None
        except (ValueError, RecursionError):
            raise self.failure("its reply is not in OpenAI's format") from None

    def failure(self, cause: str) -> BadGateway:
        return BadGateway(f"The {self.name} endpoint failed: {cause}.", code=f"{self.name}_failed")


class Function(msgspec.Struct):
    name: str
    arguments: Any = None
    """JSON text, or from some servers an object."""


class ToolCall(msgspec.Struct):
    function: Function
    id: str = "call"
    type: str = "function"


class Usage(msgspec.Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Completion(NamedTuple):
    text: str
    tool_calls: list[ToolCall]
    usage: Usage


class _Said(msgspec.Struct):
    content: str | None = None
    tool_calls: list[ToolCall] | None = None


class _Choice(msgspec.Struct):
    message: _Said


class _Completed(msgspec.Struct):
    choices: list[_Choice]
    usage: Usage | None = None


class Chat:
    def __init__(self, settings: Settings, outbound: Outbound) -> None:
        self._endpoint = Endpoint(outbound, "chat", settings.chat_url or "", settings.chat_key)
        self._model = {"model": settings.chat_model} if settings.chat_model else {}
        self.is_configured = bool(settings.chat_url)

    def require(self) -> None:
        if not self.is_configured:
            detail = "This needs a chat model. Set SKILL_REGISTRY_CHAT_URL and SKILL_REGISTRY_CHAT_MODEL."
            raise Unavailable(detail, code="chat_not_configured")

    async def complete(self, messages: list[Message], *, seconds: float = 60, **fields: Any) -> Completion:
        """`fields` are further fields of the request, such as `tools` or `response_format`."""
        self.require()
        body = {**self._model, "messages": messages, **fields}
        reply = await self._endpoint.post("/chat/completions", body, _Completed, seconds)
        if not reply.choices:
            raise self._endpoint.failure("its reply has no choices")
        said = reply.choices[0].message
        return Completion(said.content or "", said.tool_calls or [], reply.usage or Usage())
