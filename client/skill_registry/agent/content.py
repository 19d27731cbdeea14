"""A response's content blocks as text for a model or a person, which never holds base64."""

from contextlib import suppress
from typing import Any

from skill_registry import exact_json
from skill_registry.files import UNTYPED, decoded_size, file_in

Block = dict[str, Any]
READ_RESULT = "readResult"
"""The tool that reads a large result. No skill's id has a capital letter, so none can clash with it."""
ACCEPTED = "The executor accepted the work, but has not finished it. Do not repeat the call."
RESTARTED = "The tool's server has restarted since your last call, and has lost whatever it kept in memory."
_LINK_FIELDS = ("uri", "name", "description", "mimeType", "size")


def notice_in(message: str) -> str | None:
    """The sentence in a success's message that must be shown beside the data."""
    return ACCEPTED if ACCEPTED in message else RESTARTED if RESTARTED in message else None


def as_text(value: Any) -> str:
    return (
        value
        if isinstance(value, str)
        else exact_json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    )


def block_text(block: Block) -> str:
    """The text that a block holds, or else a short description of it."""
    if block["type"] == "resource_link":
        return as_text({"resource_link": {key: value for key, value in block.items() if key in _LINK_FIELDS}})
    file = file_in(block) or block
    if "base64" not in file:
        return str(file.get("text", ""))
    about = (
        f"{file['name'][:255]}, {file.get('media_type', UNTYPED)[:255]}, {decoded_size(file['base64'])} bytes"
    )
    return f"[File: {about}]"


def without_files(data: Any, content: list[Block]) -> Any:
    """The data, with a description where it repeats a block's base64."""
    described = {
        file["base64"]: block_text(block)
        for block in content
        if (file := file_in(block)) and file.get("base64")
    }

    def replace(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: replace(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(replace, value))
        return described.get(value, value) if isinstance(value, str) else value

    return replace(data) if described else data


def texts_beside(data: Any, content: list[Block]) -> list[str]:
    """Each block's text, less what only repeats the data."""
    if "\n".join(block["text"] for block in content if block["type"] == "text") == data:
        content = [block for block in content if block["type"] != "text"]
    return [text for text in map(block_text, content) if text and not _spells(text, data)]


def _spells(text: str, data: Any) -> bool:
    with suppress(ValueError, RecursionError):
        return data is not None and (text == data or bool(exact_json.loads(text) == data))
    return False
