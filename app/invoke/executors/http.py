"""The `http` executor."""

import codecs
from email.message import Message
from typing import Any

from app import jsontext
from app.errors import Fault, TooLarge
from app.invoke.call import Result, Run
from app.invoke.checks import invalid_output
from app.invoke.executors.http_request import build_request
from app.invoke.executors.remote import Remote, rejection
from app.invoke.failures import Failure
from app.manifest.executors.http import HttpExecutor
from app.outbound.client import Reply

_SUCCESS = frozenset({"ok", "success", "succeeded", "0", "200"})
_FAILURE = frozenset({"failed", "failure", "error", "timeout"})
_NO_CHARSETS = frozenset({"utf-7", "punycode", "idna", "unicode-escape", "raw-unicode-escape"})
"""Codecs of Python's that can give half a character, or take quadratic time."""


async def call_http(remote: Remote, run: Run) -> Result:

    executor = run.release.manifest.executor
    assert isinstance(executor, HttpExecutor)
    to = remote.destination(run, executor)
    declared = run.release.context
    context = dict.fromkeys(declared.accepted) | run.context if declared else None
    reply = await remote.send(run, to, *build_request(executor, to.url, run.arguments, context))
    remote.refuse_unless_successful(reply, to)
    if not reply.body or reply.body.isspace():
        return Result(None, has_data=False)
    try:
        data = to.redact(_read_body(run, reply, remote.max_depth))
        return _open_envelope(run, data) if executor.envelope else Result(data)
    except Failure as failure:
        if failure.code == "invalid_output":
            failure.reply = to.redact(reply.body.decode(errors="replace"))
        raise


def _read_body(run: Run, reply: Reply, max_depth: int) -> Any:
    try:
        return jsontext.parse(reply.body, max_depth)
    except TooLarge as error:
        raise invalid_output(run, [Fault("", error.detail)]) from None
    except ValueError:
        pass
    header = Message()
    header["Content-Type"] = reply.headers.get("Content-Type", "text/plain")
    output = run.release.manifest.output
    claims_json = header.get_content_subtype().endswith("json") and reply.body.lstrip()[:1] in b'{["'
    if claims_json or (output is not None and output.get("type") != "string"):
        raise invalid_output(run, [Fault("", "the reply is not valid JSON")])
    try:
        charset = codecs.lookup(header.get_content_charset("utf-8")).name
        return reply.body.decode("utf-8" if charset in _NO_CHARSETS else charset)
    except (ValueError, LookupError):
        raise invalid_output(run, [Fault("", "the reply is neither JSON nor text")]) from None


def _open_envelope(run: Run, reply: Any) -> Result:
    """`failed` or a 5xx code is the executor's own fault. Any other code is its verdict on the request."""
    verdicts = [
        str(reply[field]).lower()
        for field in ("status", "code")
        if isinstance(reply, dict) and reply.get(field) is not None
    ]
    if not verdicts:
        raise invalid_output(run, [Fault("", "the reply is no envelope: it has neither `code` nor `status`")])
    message, summary = (
        None if reply.get(field) is None else str(reply[field]) for field in ("message", "summary")
    )
    if _SUCCESS.issuperset(verdicts):
        return Result(reply.get("data"), summary, message)
    said = message or str(reply.get("error") or verdicts[-1])
    if any(verdict in _FAILURE or (len(verdict) == 3 and verdict.startswith("5")) for verdict in verdicts):
        raise Failure("executor_failed", f"The executor failed: {said[:1000]}")
    raise rejection(said)
