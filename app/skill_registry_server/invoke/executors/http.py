"""The `http` executor."""

from functools import partial
from typing import Any

from skill_registry_server.calls.record import abridged
from skill_registry_server.core.errors import FieldError
from skill_registry_server.core.offload import INLINE_COST, offload
from skill_registry_server.invoke.call import CallContext, ExecutorResult, UnreadReply
from skill_registry_server.invoke.checks import invalid_output
from skill_registry_server.invoke.content import is_block
from skill_registry_server.invoke.errors import CallError, rejection
from skill_registry_server.invoke.executors.destination import Destination
from skill_registry_server.invoke.executors.http_reply import passed_headers, read_body
from skill_registry_server.invoke.executors.http_request import build_request, request_cost
from skill_registry_server.invoke.executors.remote import RemoteBackend
from skill_registry_server.invoke.response import ACCEPTED
from skill_registry_server.manifest.executors.http import HttpExecutor
from skill_registry_server.outbound.client import Reply

_SUCCESS = frozenset({"ok", "success", "succeeded", "0", "200"})
_FAILURE = frozenset({"failed", "failure", "error", "timeout"})


class HttpBackend(RemoteBackend):
    async def execute(self, ctx: CallContext) -> ExecutorResult | UnreadReply:
        executor = ctx.release.manifest.executor
        assert isinstance(executor, HttpExecutor)
        to = self.destination(ctx, executor)
        declared = ctx.release.context
        context = dict.fromkeys(declared.accepted) | ctx.context if declared else None
        cost = request_cost(executor, to.url, ctx.arguments)
        request = await offload(cost, build_request, executor, to.url, ctx.arguments, context)
        reply = await self.send(ctx, to, request)
        read = partial(self.read_reply, ctx, executor, to, reply)
        if len(reply.body) > INLINE_COST and reply.status < 300:
            return UnreadReply(len(reply.body), read)
        return await offload(len(reply.body), read)

    def read_reply(
        self, ctx: CallContext, executor: HttpExecutor, to: Destination, reply: Reply
    ) -> ExecutorResult:
        headers = passed_headers(reply, executor.reply_headers, to)
        try:
            self.raise_for_status(ctx, reply, to)
            result = self._read_success(ctx, executor, to, reply)
        except CallError as error:
            error.headers = headers
            raise
        if reply.status == 202:
            result = result._replace(message=f"{ACCEPTED} {result.message or ''}".strip())
        return result._replace(headers=headers) if headers else result

    def _read_success(
        self, ctx: CallContext, executor: HttpExecutor, to: Destination, reply: Reply
    ) -> ExecutorResult:
        if not reply.body or reply.body.isspace():
            return ExecutorResult(None, has_data=False)
        # `output` describes the data inside an envelope, and not the reply.
        output = None if executor.envelope else ctx.release.output
        try:
            result = read_body(ctx, reply, to, output, self.max_depth)
        except CallError as error:
            error.reply = to.redact(reply.body.decode(errors="replace"))
            raise
        return _unwrap_envelope(ctx, result.data, to) if executor.envelope and result.has_data else result


def _unwrap_envelope(ctx: CallContext, reply: Any, to: Destination) -> ExecutorResult:
    """Unwraps `data`. `failed` or a 5xx code is the executor's failure; any other code rejects the request."""
    statuses = [
        str(reply[field]).lower()
        for field in ("status", "code")
        if isinstance(reply, dict) and reply.get(field) is not None
    ]
    if not statuses:
        error = FieldError("", "the reply is no envelope: it has neither `code` nor `status`")
        raise invalid_output(ctx, [error], reply)
    message, summary = (
        None if reply.get(field) is None else str(reply[field]) for field in ("message", "summary")
    )
    if _SUCCESS.issuperset(statuses):
        blocks = reply.get("content")
        content = [to.redact_block(b) for b in blocks if is_block(b)] if isinstance(blocks, list) else None
        return ExecutorResult(reply.get("data"), summary, message, content=content)
    reason = message or str(reply.get("error") or statuses[-1])
    if any(status in _FAILURE or (len(status) == 3 and status.startswith("5")) for status in statuses):
        raise CallError("executor_failed", f"The executor failed: {reason[:1000]}")
    raise rejection(reason, abridged(reply))
