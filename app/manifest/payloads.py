"""Field types for a call's values in a REST response. Pydantic alone would write a Decimal as a string.

They mark each decimal, and `GuardedRoute` turns the marks into numbers.
"""

from typing import Annotated, Any

from pydantic import PlainSerializer

from skill_registry.exact_json import mark_decimals


def _marked(value: Any) -> Any:
    return mark_decimals(value)


Payload = Annotated[Any, PlainSerializer(_marked, when_used="json")]
PayloadObject = Annotated[dict[str, Any], PlainSerializer(_marked, dict[str, Any], when_used="json")]
