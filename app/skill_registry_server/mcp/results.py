"""A call's response as a tool result."""

from typing import Any

from msgspec import UNSET, Raw

from skill_registry.agent.content import notice_in
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core import jsontext
from skill_registry_server.invoke.content import FOR_USER, Block, shows_data, text_block
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.invoke.results.excerpts import is_file
from skill_registry_server.mcp.context import META
from skill_registry_server.validation.validator import Validator

_NO_DATA = "The call ran and succeeded, so do not repeat it. But it returned none of the data that the tool promises."


def tool_result(skills: Skills, response: InvokeResponse) -> dict[str, Any]:
    if response.excerpt:
        return _excerpt_result(skills, response, response.excerpt)
    fields = _fields(response.with_digests())
    if response.code != "ok":
        result = text_result(response.failure(), is_error=True)
    elif response.data is None:
        result = _without_data(skills, response)
    else:
        result = text_result(response.data, encoded=response.encoded_data)
    if response.content:
        is_whole = not result["isError"] and shows_data(response.content, response.data)
        result["content"] = response.content if is_whole else response.content + result["content"]
    if response.headers or notice_in(response.message):
        result["content"] = result["content"] + _notes(response)
    # Data that is no object cannot be told apart from its text, and the receipt needs it exactly.
    if response.code == "ok" and isinstance(response.data, dict):
        del fields["data"]
    elif response.encoded_data:
        fields["data"] = Raw(response.encoded_data)
    return result | {"_meta": {META + "answer": fields}}


def _fields(answer: InvokeResponse) -> dict[str, Any]:
    return {name: value for name in answer.__slots__ if (value := getattr(answer, name)) is not UNSET}


def _excerpt_result(skills: Skills, response: InvokeResponse, excerpt: list[str]) -> dict[str, Any]:
    """The excerpt and the files, with all the rest in `_meta`.

    Many hosts show `structuredContent` to the model, so it is there only where `outputSchema` demands it.
    """
    fields, content = _fields(response), response.content or []
    blocks = [*filter(_goes_with_excerpt, content), *map(text_block, excerpt)]
    result: dict[str, Any] = {"content": blocks, "isError": response.code != "ok"}
    if content:
        fields["content"] = [
            jsontext.digest(block) if _goes_with_excerpt(block) else block for block in content
        ]
    if response.encoded_data:
        fields["data"] = Raw(response.encoded_data)
    if response.code == "ok" and (output := _object_output(skills, response)):
        if response.data is not None:
            result["structuredContent"] = fields.pop("data")
        elif output.errors({}):
            result = {"content": [*blocks, text_block(_NO_DATA)], "isError": True}
        else:
            result["structuredContent"] = {}
    return result | {"_meta": {META + "answer": fields}}


def _goes_with_excerpt(block: Block) -> bool:
    """A file does, unless its bytes are the text that was cut: hosts hand every block to the model."""
    is_data = block["type"] == "resource" and FOR_USER.items() <= block.items()
    return is_file(block) and not is_data


def _notes(response: InvokeResponse) -> list[Block]:
    """What came with the data, which a model would not see in `_meta`."""
    notes = [text_block({"headers": response.headers})] if response.headers else []
    shows_message = response.data is None and not (response.summary or response.content)
    if response.code == "ok" and notice_in(response.message) and not shows_message:
        notes.append(text_block(response.message))
    return notes


def text_result(value: Any, *, is_error: bool = False, encoded: bytes = b"") -> dict[str, Any]:
    text = encoded.decode() if encoded and not isinstance(value, str) else value
    result: dict[str, Any] = {"content": [text_block(text)], "isError": is_error}
    if isinstance(value, dict) and not is_error:
        result["structuredContent"] = Raw(encoded) if encoded else value
    return result


def _without_data(skills: Skills, response: InvokeResponse) -> dict[str, Any]:
    """The result of a success with no data. A client would discard one that fails the tool's `outputSchema`."""
    if output := _object_output(skills, response):
        if output.errors({}):
            return text_result(_NO_DATA, is_error=True)
        return text_result(response.summary or response.message) | {"structuredContent": {}}
    return text_result(response.summary or response.message)


def _object_output(skills: Skills, response: InvokeResponse) -> Validator | None:
    """The skill's `output`, if its tool lists it as `outputSchema`."""
    release = skills.release(response.skill or "", response.version or "")
    return release.output if release and (release.manifest.output or {}).get("type") == "object" else None
