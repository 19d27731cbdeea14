"""The `http` executor."""

import codecs
from email.message import Message
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError, TooLarge
from skill_registry_server.invoke.call import CallContext, ExecutorResult
from skill_registry_server.invoke.checks import invalid_output
from skill_registry_server.invoke.errors import CallError, rejection
from skill_registry_server.invoke.executors.http_request import build_request
from skill_registry_server.invoke.executors.remote import RemoteBackend
from skill_registry_server.manifest.executors.http import HttpExecutor
from skill_registry_server.outbound.client import Reply
from skill_registry_server.validation.validator import Validator

_SUCCESS = frozenset({"ok", "success", "succeeded", "0", "200"})
_FAILURE = frozenset({"failed", "failure", "error", "timeout"})
_NO_CHARSETS = frozenset({"utf-7", "punycode", "idna", "unicode-escape", "raw-unicode-escape"})
"""Codecs of Python's that can give half a character, or take quadratic time."""


class HttpBackend(RemoteBackend):
    async def execute(self, ctx: CallContext) -> ExecutorResult:
        executor = ctx.release.manifest.executor
        assert isinstance(executor, HttpExecutor)
        to = self.destination(ctx, executor)
        declared = ctx.release.context
        context = dict.fromkeys(declared.accepted) | ctx.context if declared else None
        reply = await self.send(ctx, to, build_request(executor, to.url, ctx.arguments, context))
        self.raise_for_status(reply, to)
        if not reply.body or reply.body.isspace():
            return ExecutorResult(None, has_data=False)
        # `output` describes the data inside an envelope, and not the reply.
        output = None if executor.envelope else ctx.release.output
        try:
            data = to.redact(_read_body(ctx, reply, output, self.max_depth))
        except CallError as error:
            error.reply = to.redact(reply.body.decode(errors="replace"))
            raise
        return _unwrap_envelope(ctx, data) if executor.envelope else ExecutorResult(data)


def _read_body(ctx: CallContext, reply: Reply, output: Validator | None, max_depth: int) -> Any:
    """Reads JSON or text, by the content type. Under another type than JSON, an object or array is still read.

    `output` settles a reply that could be either, as when it asks for a number and `12` comes as text.
    """
    content_type = reply.headers.get("Content-Type", "text/plain")
    claims_json = content_type.partition(";")[0].strip().lower().endswith("json")
    try:
        value = jsontext.parse(reply.body, max_depth)
    except TooLarge as error:
        raise invalid_output(ctx, [FieldError("", error.detail)]) from None
    except ValueError as error:
        if not (claims_json and reply.body.lstrip()[:1] in b'{["'):
            text = _read_text(ctx, reply, content_type)
            wants_text = (ctx.release.manifest.output or {}).get("type") == "string"
            if output is None or wants_text or output.is_valid(text):
                return text
        raise invalid_output(ctx, [FieldError("", f"the reply is not valid JSON ({error})")]) from None
    if claims_json:
        return value
    if isinstance(value, dict | list) and (output is None or output.is_valid(value)):
        return value
    text = _read_text(ctx, reply, content_type)
    return text if output is None or output.is_valid(text) else value


def _read_text(ctx: CallContext, reply: Reply, content_type: str) -> str:
    header = Message()
    header["Content-Type"] = content_type
    try:
        charset = codecs.lookup(header.get_content_charset("utf-8")).name
        return reply.body.decode("utf-8" if charset in _NO_CHARSETS else charset)
    except (ValueError, LookupError):
        raise invalid_output(ctx, [FieldError("", "the reply is neither JSON nor text")]) from None


def _unwrap_envelope(ctx: CallContext, reply: Any) -> ExecutorResult:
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
        return ExecutorResult(reply.get("data"), summary, message)
    reason = message or str(reply.get("error") or statuses[-1])
    if any(status in _FAILURE or (len(status) == 3 and status.startswith("5")) for status in statuses):
        raise CallError("executor_failed", f"The executor failed: {reason[:1000]}")
    raise rejection(reason)
