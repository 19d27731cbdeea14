"""The OpenAI-compatible endpoints that the settings name: one for chat, one for embeddings."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

import msgspec
from pydantic import SecretStr

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import BadGateway, Unavailable
from skill_registry_server.core.settings import Settings
from skill_registry_server.outbound.client import HttpClient, LocalError, OutboundError, Unreachable
from skill_registry_server.outbound.client import Reply as HttpReply

Reply = TypeVar("Reply")
Message = dict[str, Any]
Kind = Literal["failed", "rejected", "rate_limited", "incomplete", "unreachable", "local"]

_decoder: Callable[[Any], Callable[[bytes], Any]] = cache(jsontext.decoder)
_REJECTED = frozenset({400, 403, 413, 422})
_FINISHED = frozenset(
    {"", "stop", "stop_sequence", "tool_calls", "tool_call", "tool_use", "function_call"}
    | {"eos", "eos_token", "end_turn", "complete", "completed", "normal"}
)
"""The values of `finish_reason`, across servers, that mark a whole answer."""
_FILTERED = frozenset({"content_filter", "refusal", "safety", "sensitive", "recitation"})
_REASON_CHARACTERS = 1000
_SHORTEST_KEY = 8


class Usage(msgspec.Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class ModelError(BadGateway):
    """A request to a model failed. `kind` says whose fault that was."""

    def __init__(self, endpoint: str, cause: str, kind: Kind) -> None:
        super().__init__(f"The {endpoint} endpoint failed: {cause}.", code=f"{endpoint}_failed")
        self.cause, self.kind = cause, kind
        self.reply: HttpReply | None = None
        """The reply, if its status was the failure."""
        self.usage: Usage | None = None
        """What an unusable answer cost."""


class Endpoint(NamedTuple):
    outbound: HttpClient
    name: str
    url: str
    key: SecretStr | None

    async def post(self, path: str, body: dict[str, Any], reply: type[Reply], seconds: float) -> Reply:
        """Raises ModelError."""
        base, mark, query = self.url.partition("?")
        url = base.rstrip("/").removesuffix(path) + path + mark + query
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key.get_secret_value()}"
        try:
            async with asyncio.timeout(seconds):
                answer = await self.outbound.send("POST", url, headers, jsontext.encode(body))
            if answer.status != 200:
                raise self._refused(answer)
            decoded: Reply = _decoder(reply)(answer.body)
            return decoded
        except TimeoutError:
            raise self.failure(f"it did not answer in {seconds:g} s") from None
        except LocalError as error:
            raise self.failure(str(error), "local") from None
        except OutboundError as error:
            raise self.failure(
                str(error), "unreachable" if isinstance(error, Unreachable) else "failed"
            ) from None
        except (ValueError, RecursionError):
            raise self.failure("its reply is not in OpenAI's format") from None

    def failure(self, cause: str, kind: Kind = "failed") -> ModelError:
        return ModelError(self.name, cause, kind)

    def _refused(self, answer: HttpReply) -> ModelError:
        """Quotes only a rejection: another error's body may be a stack trace, or a part of the key."""
        cause = f"it answered {answer.status}"
        if answer.status in _REJECTED:
            reason = self.quoted(_reason(answer.body))
            error = self.failure(f"{cause}: {reason}" if reason else cause, "rejected")
        else:
            error = self.failure(cause, "rate_limited" if answer.status == 429 else "failed")
        error.reply = answer
        return error

    def quoted(self, text: str) -> str:
        """The endpoint's own words, without the key, which may also be in the URL's query."""
        keys = [value for _, value in parse_qsl(urlsplit(self.url).query) if len(value) >= _SHORTEST_KEY]
        keys += [self.key.get_secret_value()] if self.key else []
        for key in keys:
            text = text.replace(key, "[secret]").replace(quote(key, safe=""), "[secret]")
        return text[:_REASON_CHARACTERS].strip().rstrip(".")


def _reason(body: bytes) -> str:
    """The message in an error's body, or else the body."""
    try:
        said = jsontext.decode(body)
    except (ValueError, RecursionError):
        return body.decode(errors="replace")
    while isinstance(said, dict) and (
        inner := said.get("message") or said.get("detail") or said.get("error")
    ):
        said = inner
    return said if isinstance(said, str) else jsontext.dumps(said)


class ChatFunction(msgspec.Struct):
    name: str
    arguments: Any = None
    """JSON text, or from some servers an object."""


class ChatToolCall(msgspec.Struct):
    function: ChatFunction
    id: str = "call"
    type: str = "function"


class Completion(NamedTuple):
    text: str
    tool_calls: list[ChatToolCall]
    usage: Usage


class _Said(msgspec.Struct):
    content: str | None = None
    tool_calls: list[ChatToolCall] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Said | None = None
    finish_reason: str | None = None


class _Completed(msgspec.Struct):
    choices: list[_Choice]
    usage: Usage | None = None


class Chat:
    def __init__(self, settings: Settings, outbound: HttpClient) -> None:
        self._endpoint = Endpoint(outbound, "chat", settings.chat_url or "", settings.chat_key)
        self._model = {"model": settings.chat_model} if settings.chat_model else {}
        self.is_configured = bool(settings.chat_url)

    def require(self) -> None:
        if not self.is_configured:
            detail = "This needs a chat model. Set SKILL_REGISTRY_CHAT_URL and SKILL_REGISTRY_CHAT_MODEL."
            raise Unavailable(detail, code="chat_not_configured")

    async def complete(self, messages: list[Message], *, seconds: float = 60, **fields: Any) -> Completion:
        """Raises ModelError, also for an answer that was cut off, refused or filtered.

        `fields` are further fields of the request, such as `tools` or `response_format`.
        """
        self.require()
        body = {**self._model, "messages": messages, **fields}
        reply = await self._endpoint.post("/chat/completions", body, _Completed, seconds)
        if not reply.choices:
            raise self._endpoint.failure("its reply has no choices")
        if error := self._unusable(reply.choices[0]):
            error.usage = reply.usage
            raise error
        said = reply.choices[0].message or _Said()
        return Completion(said.content or "", said.tool_calls or [], reply.usage or Usage())

    def _unusable(self, choice: _Choice) -> ModelError | None:
        endpoint, reason = self._endpoint, (choice.finish_reason or "").lower()
        if choice.message and choice.message.refusal:
            return endpoint.failure(
                f"the model refused: {endpoint.quoted(choice.message.refusal)}", "rejected"
            )
        if reason in _FILTERED:
            return endpoint.failure(f"the answer was filtered (finish_reason: {reason})", "rejected")
        if reason not in _FINISHED:
            cause = f"the answer was cut off (finish_reason: {endpoint.quoted(reason)})"
            return endpoint.failure(cause, "incomplete")
        return None if choice.message else endpoint.failure("its reply is not in OpenAI's format")
