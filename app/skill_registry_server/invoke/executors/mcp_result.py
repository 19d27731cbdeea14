"""Reads an MCP tool's result as data and content blocks."""

from contextlib import suppress
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.invoke.call import CallContext, ExecutorResult
from skill_registry_server.invoke.content import Block, is_block, joined_text, spells, text_block
from skill_registry_server.invoke.errors import rejection
from skill_registry_server.invoke.executors.destination import Destination


def read_result(ctx: CallContext, result: dict[str, Any], to: Destination, max_depth: int) -> ExecutorResult:
    """The data is `structuredContent`, or else the text, as JSON if it is an object or an array."""
    sent = result.get("content")
    # A client would discard the whole result for one block that it cannot read.
    blocks = [
        to.redact_block(block) if is_block(block) else text_block(to.redact(block))
        for block in (sent if isinstance(sent, list) else ())
    ]
    data, text = to.redact(result.get("structuredContent")), joined_text(blocks)
    is_one_text = blocks == [text_block(text)]
    if result.get("isError"):
        raise rejection(text or "the tool failed, and did not say why", data, _error_content(blocks, text))
    if data is None and any(block["type"] == "text" for block in blocks):
        data = text
        if text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, TooLarge):
                data = jsontext.parse(text.encode(), max_depth)
    elif is_one_text and not ctx.call.verbatim:
        is_one_text = spells(text, data)
    is_only_data = is_one_text and (not ctx.call.verbatim or blocks == [text_block(data)])
    # A reply that has blocks but no data does not meet an `output`.
    has_data = data is not None or bool(blocks)
    return ExecutorResult(data, has_data=has_data, content=None if is_only_data else blocks)


def _error_content(blocks: list[Block], text: str) -> list[Block] | None:
    """The blocks of an error, unless its message holds all of them."""
    return None if blocks == [text_block(text)] and text in rejection(text).detail else blocks
