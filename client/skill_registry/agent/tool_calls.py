"""Reads a provider's tool call, and writes the tool result that the same provider expects."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from skill_registry.agent.models import Answer, Json
from skill_registry.errors import RegistryError
from skill_registry.exact_json import loads, sendable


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


def read_tool_call(call: object) -> ProviderToolCall:
    """Read a tool call from an SDK's object, or from its plain JSON."""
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
                name, data.get("arguments"), lambda answer: item | {"output": answer.text}
            )
        case {"type": "tool_use", "id": call_id, "name": name}:
            block = {"type": "tool_result", "tool_use_id": call_id}
            return ProviderToolCall(
                name,
                data.get("input"),
                lambda answer: block | {"content": answer.text, "is_error": not answer.ok},
            )
        case {"function_call": function} | {"functionCall": function}:
            return _gemini(function)
        case {"name": _} if not data.keys() & {"arguments", "input"}:
            return _gemini(data)
    raise RegistryError(f"This is not a tool call of OpenAI, Anthropic or Gemini: {call!r:.200}")


def _gemini(function: Mapping[str, Any]) -> ProviderToolCall:
    names = {key: function[key] for key in ("id", "name") if function.get(key)}

    def result(answer: Answer) -> Json:
        response = {"output": answer.data} if answer.ok else {"error": loads(answer.text)}
        # Gemini holds every number as a float, so a Decimal goes as a string.
        response = json.loads(json.dumps(response, default=str))
        return {"functionResponse": names | {"response": response}}

    # The registry puts _ before an id that starts with a digit.
    return ProviderToolCall(function["name"].removeprefix("_"), function.get("args"), result)
