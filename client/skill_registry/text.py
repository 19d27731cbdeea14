"""Text as people save and paste it."""

import json
import string

_PADDING = string.whitespace + "\u00a0\ufeff"


def decode(content: bytes, errors: str = "strict") -> str:
    """Read UTF-8, or the UTF-16 that Windows tools write, without any byte order mark."""
    return content.decode(json.detect_encoding(content), errors)


def trim(value: str) -> str:
    """Remove what a file or a paste adds around a value: spaces, line ends and a byte order mark."""
    return value.strip(_PADDING)
