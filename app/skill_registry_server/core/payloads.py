"""Field types for a call's values in a REST response. Pydantic alone would write a Decimal as a string.

They mark each decimal, and `GuardedRoute` turns the marks into numbers.
"""

import math
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer

from skill_registry.exact_json import mark_decimals


def _in_float_range(value: Any) -> Any:
    if isinstance(value, Decimal) and math.isinf(value):
        raise ValueError(f"{value:.3E} is too large to store; put it in quotes")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _in_float_range(item)
    return value


Payload = Annotated[Any, PlainSerializer(mark_decimals, when_used="json")]
PayloadObject = Annotated[dict[str, Any], PlainSerializer(mark_decimals, dict[str, Any], when_used="json")]
StoredObject = Annotated[dict[str, Any], AfterValidator(_in_float_range)]
"""For a request's values that go in a JSON column, where release 0.1.0 cannot read a number such as 1e400."""
