"""The reason that a person gives for a change."""

from typing import Annotated

from pydantic import Field, StringConstraints

from skill_registry_server.core.model import Model

Reason = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000),
    Field(examples=["Wrong totals."]),
]


class ReasonRequest(Model):
    reason: Reason
