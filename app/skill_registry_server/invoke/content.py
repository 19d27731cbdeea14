"""The parts of a reply that are not JSON data, as MCP content blocks."""

import base64
from typing import Any
from urllib.parse import quote

from skill_registry.files import FILENAME, decoded_size
from skill_registry_server.core import jsontext

Block = dict[str, Any]
"""A block of the type `text`, `image`, `audio`, `resource` or `resource_link`."""
FOR_USER = {"annotations": {"audience": ["user"]}}
"""Marks a file whose bytes a model need not get, since they are the data."""
MAX_DESCRIBED = 100
"""How many of a reply's blocks its record describes."""


def is_block(value: Any) -> bool:
    """Whether it has the fields that MCP requires of its type."""
    match value:
        case (
            {"type": "text", "text": str()}
            | {"type": "image" | "audio", "data": str(), "mimeType": str()}
            | {"type": "resource_link", "uri": str(), "name": str()}
        ):
            return True
        case {"type": "resource", "resource": {"uri": str(), "text": str()} | {"uri": str(), "blob": str()}}:
            return True
    return False


def text_block(value: Any) -> Block:
    """A string as it is, and any other value as JSON."""
    return {"type": "text", "text": value if isinstance(value, str) else jsontext.dumps(value)}


def file_block(body: bytes | str, media_type: str, name: str | None) -> Block:
    """An image or audio block, with the file's name in `_meta`, or else a resource whose URI ends in the name."""
    kind = media_type.partition("/")[0]
    encoded = body if isinstance(body, str) else base64.b64encode(body).decode()
    if kind in ("image", "audio") and isinstance(body, bytes):
        block: Block = {"type": kind, "data": encoded, "mimeType": media_type}
        return block | {"_meta": {FILENAME: name}} if name else block
    resource = {"uri": f"attachment:///{quote(name or 'reply', safe='')}", "mimeType": media_type}
    return {"type": "resource", "resource": resource | {"text" if isinstance(body, str) else "blob": encoded}}


def text_of(block: Block) -> str | None:
    """The text of a text block or of an embedded resource."""
    text = (block["resource"] if block["type"] == "resource" else block).get("text")
    return text if isinstance(text, str) else None


def base64_of(block: Block) -> str | None:
    """The bytes of an image, audio or an embedded resource."""
    encoded = block["resource"].get("blob") if block["type"] == "resource" else block.get("data")
    return encoded if isinstance(encoded, str) else None


def shows_data(content: list[Block], data: Any) -> bool:
    """Whether a model that reads the blocks needs no copy of the data. Text blocks speak for the data."""
    if data is None or any(block["type"] == "text" or spells(text_of(block), data) for block in content):
        return True
    # Some servers repeat a file in their data, and base64 is of no use to a model.
    text = jsontext.dumps(data)
    return any(encoded[:200] in text for encoded in map(base64_of, content) if encoded)


def with_data(content: list[Block], data: Any) -> list[Block]:
    """The blocks, and the data as text if a model would otherwise read their text in its place."""
    has_text = any(block["type"] == "text" for block in content)
    is_hidden = data is not None and has_text and without_data(content, data) == content
    return [*content, text_block(data)] if is_hidden else content


def described(block: Block) -> dict[str, Any]:
    """A block's type, name and size, for the call's record."""
    fields = block["resource"] if block["type"] == "resource" else block
    description = {name: str(fields[name])[:200] for name in ("mimeType", "uri") if name in fields}
    if encoded := base64_of(block):
        return {"type": block["type"], **description, "bytes": decoded_size(encoded)}
    size = {"characters": len(text)} if (text := text_of(block)) else {}
    return {"type": block["type"], **description, **size}


def joined_text(content: list[Block]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def without_data(content: list[Block], data: Any) -> list[Block]:
    """The blocks, less those whose text is the data."""
    if joined_text(content) == data:
        return [block for block in content if block["type"] != "text"]
    return [block for block in content if not spells(text_of(block), data)]


def spells(text: str | None, data: Any) -> bool:
    """Whether the text is the data, as it is or as JSON."""
    try:
        return text is not None and (text == data or jsontext.decode(text) == data)
    except (ValueError, RecursionError):
        return False


def digests(content: list[Any]) -> list[str]:
    """Each block's digest, which is what a receipt signs. A digest stands for its block."""
    return [block if isinstance(block, str) else jsontext.digest(block) for block in content]
