"""The base class of every request, response and manifest model."""

from typing import ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    always_stored: ClassVar[tuple[str, ...]] = ()
    """Fields stored even at their default, as release 0.1.0 stored them. Never add one."""


class Syntax(AfterValidator):
    """A validator that also runs on stored values, because a value that fails it cannot be used at all."""
