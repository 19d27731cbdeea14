"""The `prompt` executor: a template that is sent to the registry's chat model."""

from typing import Annotated, Literal

from pydantic import Field

from skill_registry_server.core.model import Syntax
from skill_registry_server.manifest.executors.base import BaseExecutor


def _check_template(template: str) -> str:
    from skill_registry_server.manifest.expressions.templates import compile_template

    compile_template(template)
    return template


class PromptExecutor(BaseExecutor):
    type: Literal["prompt"] = "prompt"
    template: Annotated[str, Field(min_length=1, max_length=32_000), Syntax(_check_template)]
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
