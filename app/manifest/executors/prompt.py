"""A template that the registry's chat model answers."""

from typing import Annotated, Literal

from pydantic import Field

from app.manifest.executors.base import BaseExecutor
from app.manifest.fields import Syntax


def _check_template(template: str) -> str:
    from app.manifest.templates import compile_template

    compile_template(template)
    return template


class PromptExecutor(BaseExecutor):
    type: Literal["prompt"] = "prompt"
    template: Annotated[str, Field(min_length=1, max_length=32_000), Syntax(_check_template)]
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
