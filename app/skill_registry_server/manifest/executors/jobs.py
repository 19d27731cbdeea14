"""How to follow work that an executor accepts, and finishes later."""

from typing import Literal, Self

from pydantic import Field, model_validator

from skill_registry_server.core.model import Model
from skill_registry_server.manifest.expressions.compiler import Expression


class JobSettings(Model):
    always_stored = ("timeout_seconds",)

    # An idempotency key, which lasts a day, must outlive the job.
    timeout_seconds: float = Field(default=3600, gt=0, le=12 * 3600, description="For the whole job.")


class McpJobSettings(JobSettings):
    task_required: bool = Field(
        default=False, description="Refuse MCP clients of 2026-07-28 that lack the tasks extension."
    )


class HttpJobSettings(JobSettings):
    """Each expression is JMESPath over a reply's `status`, `headers` and `body`."""

    status_url: Expression = Field(default="headers.location", description="Over the 202 reply.")
    cancel_url: Expression | None = Field(default=None, description="Over the 202 reply.")
    cancel_method: Literal["DELETE", "POST", "PUT"] = "DELETE"
    done: Expression = "status != `202`"
    failed: Expression | None = None
    progress: Expression | None = Field(default=None, description="A percentage, or a message.")
    result: Expression | None = Field(default=None, description="By default the whole status reply.")
    result_url: Expression | None = None

    @model_validator(mode="after")
    def _check_result(self) -> Self:
        if self.result and self.result_url:
            raise ValueError("give `result` or `result_url`, not both")
        return self
