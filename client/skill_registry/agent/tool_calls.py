"""Reads a provider's tool call, and writes the tool result that the same provider expects."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from skill_registry.agent.models import Answer, Json
from skill_registry.errors import RegistryError
from skill_registry.exact_json import loads, sendable
from skill_registry.files import file_in

_PDF = "application/pdf"
_GEMINI_TYPES = frozenset({"image/png", "image/jpeg", "image/webp", _PDF})
_TYPES = _GEMINI_TYPES | {"image/gif"}
# A provider refuses a whole request that is past its limits. These sizes are of base64.
_MAX_MEDIA, _MAX_MEDIA_BYTES, _MAX_ANTHROPIC_IMAGE_BYTES = 20, 16 * 2**20, 5 * 2**20


@dataclass(frozen=True, slots=True)
class ProviderToolCall:
    name: str
    arguments: Any
    result: Callable[[Answer], Json]

    def parsed_arguments(self) -> Json:
        """The arguments as a JSON object. Otherwise raises ValueError, with a message for the model."""
        arguments = self.arguments or {}
        if isinstance(arguments, str):
            arguments = loads(arguments)
        if not isinstance(arguments, dict):
            raise ValueError("they must be an object")
        sendable(arguments)
        return arguments


def read_tool_call(call: object, media: bool = True) -> ProviderToolCall:
    """Read a tool call from an SDK's object, or from its plain JSON. Without `media`, its result is only text."""
    data: Any = call.model_dump(exclude_none=True) if hasattr(call, "model_dump") else call
    match data:
        case {"id": call_id, "function": {"name": name} as function}:
            message = {"role": "tool", "tool_call_id": call_id}
            return ProviderToolCall(
                name, function.get("arguments"), lambda answer: message | {"content": answer.text}
            )
        case {"type": "function_call", "call_id": call_id, "name": name}:
            item = {"type": "function_call_output", "call_id": call_id}
            return ProviderToolCall(
                name, data.get("arguments"), lambda answer: item | {"output": _openai_output(answer, media)}
            )
        case {"type": "tool_use", "id": call_id, "name": name}:
            block = {"type": "tool_result", "tool_use_id": call_id}
            return ProviderToolCall(
                name,
                data.get("input"),
                lambda answer: (
                    block | {"content": _anthropic_content(answer, media), "is_error": not answer.ok}
                ),
            )
        case {"function_call": function} | {"functionCall": function}:
            return _gemini(function, media)
        case {"name": _} if not data.keys() & {"arguments", "input"}:
            return _gemini(data, media)
    raise RegistryError(f"This is not a tool call of OpenAI, Anthropic or Gemini: {call!r:.200}")


def _media(
    answer: Answer, types: Collection[str], max_image_bytes: int = _MAX_MEDIA_BYTES
) -> list[tuple[str, str, str]]:
    """The name, type and base64 of each file that the provider takes. The answer's text describes them all."""
    taken, room = [], _MAX_MEDIA_BYTES
    for file in filter(None, map(file_in, answer.content if answer.ok else ())):
        media_type, encoded = file.get("media_type", "").partition(";")[0].lower(), file.get("base64", "")
        if media_type in types and 0 < len(encoded) <= (
            room if media_type == _PDF else min(room, max_image_bytes)
        ):
            taken.append((file["name"], media_type, encoded))
            room -= len(encoded)
    return taken[:_MAX_MEDIA]


def _openai_output(answer: Answer, media: bool) -> str | list[Json]:
    parts = [
        {"type": "input_file", "filename": name, "file_data": f"data:{media_type};base64,{encoded}"}
        if media_type == _PDF
        else {"type": "input_image", "image_url": f"data:{media_type};base64,{encoded}"}
        for name, media_type, encoded in _media(answer, _TYPES if media else ())
    ]
    return [{"type": "input_text", "text": answer.text}, *parts] if parts else answer.text


def _anthropic_content(answer: Answer, media: bool) -> str | list[Json]:
    blocks = [
        {
            "type": "document" if media_type == _PDF else "image",
            "source": {"type": "base64", "media_type": media_type, "data": encoded},
        }
        for _, media_type, encoded in _media(answer, _TYPES if media else (), _MAX_ANTHROPIC_IMAGE_BYTES)
    ]
    return [{"type": "text", "text": answer.text}, *blocks] if blocks else answer.text


def _gemini(function: Mapping[str, Any], media: bool) -> ProviderToolCall:
    names = {key: function[key] for key in ("id", "name") if function.get(key)}

    def result(answer: Answer) -> Json:
        response = answer.for_model if answer.ok else {"error": answer.for_model}
        # Gemini holds every number as a float, so a Decimal goes as a string.
        response = json.loads(json.dumps(response, default=str))
        files = _media(answer, _GEMINI_TYPES if media else ())
        parts = [
            {"inlineData": {"mimeType": media_type, "data": encoded}} for _, media_type, encoded in files
        ]
        return {"functionResponse": names | {"response": response} | ({"parts": parts} if parts else {})}

    # The registry puts _ before an id that starts with a digit.
    return ProviderToolCall(function["name"].removeprefix("_"), function.get("args"), result)
