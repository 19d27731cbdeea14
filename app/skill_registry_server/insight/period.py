"""The `since` and `until` of a query."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from skill_registry_server.core.clock import in_utc
from skill_registry_server.core.model import Model


def _in_range(time: datetime) -> datetime:
    if not 1970 < time.year < 2200:
        raise ValueError("give a time between 1971 and 2199")
    return in_utc(time)


Time = Annotated[datetime, AfterValidator(_in_range)]


class Period(Model):
    since: Time | None = Field(default=None, description="UTC, unless it gives a zone.")
    until: Time | None = Field(default=None, description="The first moment that is left out.")

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.since and self.until and self.until <= self.since:
            raise ValueError("`until` must be after `since`")
        return self
