"""Python reads NaN, 1e999 and half a surrogate pair as JSON, none of which a request can carry."""

import json
from typing import Any


def sendable(value: Any) -> Any:
    """The same value. Raises ValueError if it cannot be sent."""
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value
