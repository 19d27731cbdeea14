"""The `http` executor."""

import codecs
from email.message import Message
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError, TooLarge
from skill_registry_server.invoke.call import CallContext, ExecutorResult
from skill_registry_server.invoke.checks import invalid_output
from skill_registry_server.invoke.executors.http_request import build_request
from skill_registry_server.invoke.executors.remote import Remote, rejection
from skill_registry_server.invoke.failures import Failure
from skill_registry_server.manifest.executors.http import HttpExecutor
from skill_registry_server.outbound.client import Reply
from skill_registry_server.validation.validator import Validator

_SUCCESS = frozenset({"ok", "success", "succeeded", "0", "200"})
_FAILURE = frozenset({"failed", "failure", "error", "timeout"})
_NO_CHARSETS = frozenset({"utf-7", "punycode", "idna", "unicode-escape", "raw-unicode-escape"})
"""Codecs of Python's that can give half a character, or take quadratic time."""


async def call_http(remote: Remote, run: CallContext) -> ExecutorResult:

    executor = run.release.manifest.executor
    assert isinstance(executor, HttpExecutor)
    to = remote.destination(run, executor)
    declared = run.release.context
    context = dict.fromkeys(declared.accepted) | run.context if declared else None
    reply = await remote.send(run, to, *build_request(executor, to.url, run.arguments, context))
    remote.refuse_unless_successful(reply, to)
    if not reply.body or reply.body.isspace():
        return ExecutorResult(None, has_data=False)
    # `output` describes the data inside an envelope, and not the reply.
    output = None if executor.envelope else run.release.output
    try:
        data = to.redact(_read_body(run, reply, output, remote.max_depth))
    except Failure as failure:
        failure.reply = to.redact(reply.body.decode(errors="replace"))
        raise
    return _open_envelope(run, data) if executor.envelope else ExecutorResult(data)


def _read_body(run: CallContext, reply: Reply, output: Validator | None, max_depth: int) -> Any:
    """JSON or text, by the content type. Under another type than JSON, an object or array is still read.

    `output` settles a reply that could be either, as when it asks for a number and `12` comes as text.
    """
    content_type = reply.headers.get("Content-Type", "text/plain")
    claims_json = content_type.partition(";")[0].strip().lower().endswith("json")
    try:
        value = jsontext.parse(reply.body, max_depth)
    except TooLarge as error:
        raise invalid_output(run, [FieldError("", error.detail)]) from None
    except ValueError as error:
        if not (claims_json and reply.body.lstrip()[:1] in b'{["'):
            text = _read_text(run, reply, content_type)
            if (
                output is None
                or output.is_valid(text)
                or (run.release.manifest.output or {}).get("type") == "string"
            ):
                return text
        raise invalid_output(run, [FieldError("", f"the reply is not valid JSON ({error})")]) from None
    if claims_json:
        return value
    if isinstance(value, dict | list) and (output is None or output.is_valid(value)):
        return value
    text = _read_text(run, reply, content_type)
    return text if output is None or output.is_valid(text) else value


def _read_text(run: CallContext, reply: Reply, content_type: str) -> str:
    header = Message()
    header["Content-Type"] = content_type
    try:
        charset = codecs.lookup(header.get_content_charset("utf-8")).name
        return reply.body.decode("utf-8" if charset in _NO_CHARSETS else charset)
    except (ValueError, LookupError):
        raise invalid_output(run, [FieldError("", "the reply is neither JSON nor text")]) from None


def _open_envelope(run: CallContext, reply: Any) -> ExecutorResult:
    """`failed` or a 5xx code is the executor's own fault. Any other code is its verdict on the request."""
    verdicts = [
        str(reply[field]).lower()
        for field in ("status", "code")
        if isinstance(reply, dict) and reply.get(field) is not None
    ]
    if not verdicts:
        error = FieldError("", "the reply is no envelope: it has neither `code` nor `status`")
        raise invalid_output(run, [error], reply)
    message, summary = (
        None if reply.get(field) is None else str(reply[field]) for field in ("message", "summary")
    )
    if _SUCCESS.issuperset(verdicts):
        return ExecutorResult(reply.get("data"), summary, message)
    said = message or str(reply.get("error") or verdicts[-1])
    if any(verdict in _FAILURE or (len(verdict) == 3 and verdict.startswith("5")) for verdict in verdicts):
        raise Failure("executor_failed", f"The executor failed: {said[:1000]}")
    raise rejection(said)
