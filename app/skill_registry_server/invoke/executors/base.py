"""The interface between the pipeline and a type of executor."""

from abc import ABC, abstractmethod
from typing import Literal

from skill_registry_server.invoke.call import CallContext, ExecutorResult, Job, UnreadReply

Cancellation = Literal["unsupported", "requested", "stopped"]
"""What came of asking an executor to stop a job."""


class ExecutorBackend(ABC):
    manages_deadline = False
    """If true, `execute` must keep to `ctx.deadline` itself, and is neither cancelled nor retried."""

    @abstractmethod
    async def execute(self, ctx: CallContext) -> ExecutorResult | UnreadReply:
        """Makes one attempt at a call whose arguments are valid. The pipeline checks the result.

        Raise AttemptError if the executor could not be reached or failed: the pipeline retries where that is
        safe. Raise CallError to end the call. Set `ctx.progress.connected` once the request may have left, so
        that a write that times out is reported as `outcome_unknown`.
        """

    async def poll(self, ctx: CallContext, job: Job) -> ExecutorResult | UnreadReply | Job:
        """Asks once about a `job` that `execute` returned, maybe on another worker. Returns it if it goes on.

        Raise AttemptError if the executor did not say, and CallError if the job has failed.
        """
        raise NotImplementedError

    async def cancel(self, ctx: CallContext, job: Job) -> Cancellation:
        return "unsupported"
