"""Two skills in one script. Their manifests come from the signatures and docstrings."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from skill_registry import SkillError, skill

CENTS_PER_KILOGRAM = {"domestic": 120, "international": 480}
WORKING_DAYS = {"domestic": 2, "international": 7}

Zone = Literal["domestic", "international"]


@dataclass
class Quote:
    cents: int
    billed_kilograms: int


@skill(
    permission_level="read",
    timeout_seconds=5,
    examples=[
        {
            "input": "What would 2.5 kg cost to send abroad?",
            "output": {"kilograms": 2.5, "zone": "international"},
        }
    ],
)
def quote_shipping(kilograms: Annotated[float, Field(gt=0, le=70)], zone: Zone = "domestic") -> Quote:
    """Use when a customer asks what it costs to send a parcel of a given weight.

    Not for:
        - The customer asks where a parcel is.

    Args:
        kilograms: The parcel's weight, as the customer gave it.
        zone: Whether the parcel leaves the country.
    """
    if zone == "international" and kilograms > 30:
        raise SkillError("A parcel over 30 kg cannot go abroad. Offer to split it.")
    billed = math.ceil(kilograms)
    return Quote(cents=billed * CENTS_PER_KILOGRAM[zone], billed_kilograms=billed)


@skill(permission_level="read", when_not_to_use="The parcel is already on its way.")
async def estimate_arrival(posted_on: date, zone: Zone = "domestic") -> date:
    """Use when a customer asks which day a parcel would arrive if posted on a given day.

    Args:
        posted_on: The day that the parcel is handed in.
        zone: Whether the parcel leaves the country.
    """
    day, remaining = posted_on, WORKING_DAYS[zone]
    while remaining:
        day += timedelta(days=1)
        remaining -= day.weekday() < 5
    return day
