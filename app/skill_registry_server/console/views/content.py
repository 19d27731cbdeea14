"""A response's content blocks, as Try it shows them."""

import base64
import re
from typing import Any, NamedTuple

from skill_registry.agent.content import texts_beside
from skill_registry.files import UNTYPED, decoded_size, file_in
from skill_registry_server.invoke.content import Block

_MEDIA_TYPE = re.compile(r"(image|audio)/[\w.+-]+", re.ASCII).match


class ShownBlock(NamedTuple):
    """Text, a file, or both. A page gives a file only as a `data:` URL, which never has the console's origin."""

    text: str
    name: str = ""
    media_type: str = ""
    size: int = 0
    base64: str = ""

    @property
    def shown_as(self) -> str | None:
        """The media type of an image or audio."""
        return match[0] if (match := _MEDIA_TYPE(self.media_type.lower())) else None


def shown_block(block: Block, data: Any) -> ShownBlock:
    file = file_in(block)
    text = "" if file and "base64" in file else "".join(texts_beside(data, [block]))
    if not file:
        return ShownBlock(text)
    encoded = file["base64"] if "base64" in file else base64.b64encode(file["text"].encode()).decode()
    return ShownBlock(text, file["name"], file.get("media_type", UNTYPED), decoded_size(encoded), encoded)
