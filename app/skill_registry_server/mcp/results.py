"""A call's response as a tool result."""

from typing import Any

from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core import jsontext
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.mcp.context import META

_ERROR_FIELDS = ("errors", "fallback", "approval_id", "retry_after", "data")
_NO_DATA = "The call ran and succeeded, so do not repeat it. But it returned none of the data that the tool promises."


def tool_result(skills: Skills, response: InvokeResponse) -> dict[str, Any]:
    fields = {name: getattr(response, name) for name in InvokeResponse.__slots__}
    if response.code != "ok":
        failure = {"code": response.code, "message": response.message, "retryable": response.retryable}
        failure |= {name: fields[name] for name in _ERROR_FIELDS if fields[name]}
        result = text_result(failure, is_error=True)
    elif response.data is None:
        result = _without_data(skills, response)
    else:
        result = text_result(response.data)
    # Data that is no object cannot be told apart from its text, and the receipt needs it exactly.
    if response.data is not None and result.get("structuredContent") is response.data:
        del fields["data"]
    return result | {"_meta": {META + "answer": fields}}


def text_result(value: Any, *, is_error: bool = False) -> dict[str, Any]:
    text = value if isinstance(value, str) else jsontext.dumps(value)
    result: dict[str, Any] = {"content": [{"type": "text", "text": text}], "isError": is_error}
    if isinstance(value, dict) and not is_error:
        result["structuredContent"] = value
    return result


def _without_data(skills: Skills, response: InvokeResponse) -> dict[str, Any]:
    """The result of a success with no data. A client would discard one that fails the tool's `outputSchema`."""
    release = skills.release(response.skill or "", response.version or "")
    if release and release.output and (release.manifest.output or {}).get("type") == "object":
        if release.output.errors({}):
            return text_result(_NO_DATA, is_error=True)
        return text_result(response.summary or response.message) | {"structuredContent": {}}
    return text_result(response.summary or response.message)
