"""Has a chat model pick one of some skills and fill in its arguments."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.formatted import shown
from skill_registry_server.catalog.permission import Access
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError, TooLarge
from skill_registry_server.outbound.models import Chat, ChatToolCall, Message
from skill_registry_server.validation.schema_errors import MISSING

_INSTRUCTIONS = (
    "Call the one tool that fits the user's request, or none if none fits. Take argument values only from the "
    "request. Leave out any that it does not give, and call the tool all the same. Today is {today:%A}, {today}."
)
_MAX_DEPTH = 64


@dataclass(slots=True)
class ModelChoice:
    release: Release | None = None
    arguments: dict[str, Any] | None = None
    errors: list[FieldError] = field(default_factory=list)
    said: str = ""
    """What the model answered in place of a call."""

    @property
    def missing(self) -> list[FieldError]:
        return [error for error in self.errors if is_missing(error)]

    @property
    def can_be_mended(self) -> bool:
        """Asking a model again for a value that the request lacks only makes it invent one."""
        return len(self.errors) > len(self.missing)


def is_missing(error: FieldError) -> bool:
    return MISSING in error.detail


async def choose(chat: Chat, request: str, skills: list[Access], today: date) -> ModelChoice:
    if not skills:
        return ModelChoice()
    by_name = {access.release.skill.id: access.release for access in skills}
    tools = [_tool(access) for access in skills]
    messages: list[Message] = [
        {"role": "system", "content": _INSTRUCTIONS.format(today=today)},
        {"role": "user", "content": request},
    ]
    said, calls, _ = await chat.complete(messages, tools=tools)
    if not calls:
        return ModelChoice(said=said.strip())
    choice = _checked(calls[0], by_name)
    if choice.can_be_mended:
        again = (await chat.complete([*messages, *_refusal(calls[0], choice)], tools=tools)).tool_calls
        if again:
            return _checked(again[0], by_name)
    return choice


def _tool(access: Access) -> dict[str, Any]:
    """Nothing is shown as required, since a model then makes up what it was not told."""
    function = jsontext.decode(shown("openai", access))["function"]
    parameters = {name: value for name, value in function["parameters"].items() if name != "required"}
    return {"type": "function", "function": function | {"parameters": parameters}}


def _checked(call: ChatToolCall, by_name: dict[str, Release]) -> ModelChoice:
    if (release := by_name.get(call.function.name)) is None:
        return ModelChoice(errors=[FieldError("", f"that is no tool; choose from {', '.join(by_name)}")])
    try:
        arguments = jsontext.parse(_arguments_text(call).encode(), _MAX_DEPTH)
    except (ValueError, TooLarge):
        arguments = None
    if not isinstance(arguments, dict):
        return ModelChoice(release, None, [FieldError("", "the arguments must be a JSON object")])
    checked = release.parameters.check(arguments)
    return ModelChoice(release, checked.arguments, checked.errors)


def _arguments_text(call: ChatToolCall) -> str:
    arguments = call.function.arguments or {}
    return arguments if isinstance(arguments, str) else jsontext.dumps(arguments)


def _refusal(call: ChatToolCall, choice: ModelChoice) -> list[Message]:
    # Some servers refuse a history whose arguments are not JSON.
    arguments = "{}" if choice.arguments is None else _arguments_text(call)
    made = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.function.name, "arguments": arguments},
    }
    errors = "; ".join(str(error) for error in choice.errors if error not in choice.missing)
    return [
        {"role": "assistant", "content": "", "tool_calls": [made]},
        {
            "role": "tool",
            "tool_call_id": call.id,
            "content": f"Refused: {errors}. Mend that, and call again.",
        },
    ]
