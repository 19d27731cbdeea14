"""A call's answer as a tool result."""

from typing import Any

from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core import jsontext
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.mcp.context import META

_ADVICE = ("errors", "fallback", "approval_id", "retry_after", "data")
_EMPTY = "The call ran and succeeded, so do not repeat it. But it returned none of the data that the tool promises."


def tool_result(skills: Skills, answer: InvokeResponse) -> dict[str, Any]:
    fields = {name: getattr(answer, name) for name in InvokeResponse.__slots__}
    if answer.code != "ok":
        failure = {"code": answer.code, "message": answer.message, "retryable": answer.retryable}
        result = text_result(
            failure | {name: fields[name] for name in _ADVICE if fields[name]}, is_error=True
        )
    elif answer.data is None:
        result = _without_data(skills, answer)
    else:
        result = text_result(answer.data)
    # Data that is no object cannot be told apart from its text, and the receipt needs it exactly.
    if answer.data is not None and result.get("structuredContent") is answer.data:
        del fields["data"]
    return result | {"_meta": {META + "answer": fields}}


def text_result(value: Any, *, is_error: bool = False) -> dict[str, Any]:
    text = value if isinstance(value, str) else jsontext.dumps(value)
    result: dict[str, Any] = {"content": [{"type": "text", "text": text}], "isError": is_error}
    if isinstance(value, dict) and not is_error:
        result["structuredContent"] = value
    return result


def _without_data(skills: Skills, answer: InvokeResponse) -> dict[str, Any]:
    """A client throws away a success that does not fit the tool's `outputSchema`, and the model learns nothing."""
    release = skills.release(answer.skill or "", answer.version or "")
    if release and release.output and (release.manifest.output or {}).get("type") == "object":
        if release.output.errors({}):
            return text_result(_EMPTY, is_error=True)
        return text_result(answer.summary or answer.message) | {"structuredContent": {}}
    return text_result(answer.summary or answer.message)
