"""Invokes a skill, with safe retries and the wait for an approval."""

import time
import uuid
from contextlib import suppress
from typing import TypedDict, Unpack

import httpx

from skill_registry.agent.answers import local_error, read_answer
from skill_registry.agent.background import wait
from skill_registry.agent.content import READ_RESULT
from skill_registry.agent.lists import SkillListCache
from skill_registry.agent.models import Answer, Json
from skill_registry.agent.tool_calls import read_tool_call
from skill_registry.connection import route
from skill_registry.errors import RegistryError, Unreachable
from skill_registry.files import with_files_encoded
from skill_registry.transport import Operation, RegistryTransport, is_outage

MAX_SKILL_SECONDS = 3600
RETRY_PAUSES = (0.1, 0.5)
FIRST_POLL_SECONDS, MAX_POLL_SECONDS = 0.1, 2.0
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class CallOptions(TypedDict, total=False):
    version: str | None
    """A version or range. By default, any that is compatible with the one listed."""
    context: Json | None
    """Merged over the client's own context."""
    idempotency_key: str | None
    """By default a new one for each call, unless the skill is known to only read."""
    wait_for_approval: float
    """Seconds to wait for a decision, if the call needs one. By default `approval_required` is the answer."""
    background: bool
    """Run it as a background call and wait for its end, through an approval or the loss of a replica."""
    decision_id: str | None
    trace_id: str | None
    for_model: bool
    """Keep `answer.text` within the skill's token budget. By default, once tools or a prompt were fetched."""
    media: bool
    """For `run_tool_call`: false for a model that takes no images or PDFs in a tool result."""


class SkillCaller:
    def __init__(self, transport: RegistryTransport, lists: SkillListCache, context: Json) -> None:
        self._transport = transport
        self._lists = lists
        self._context = context
        self.has_model = False
        """Whether the program has fetched skills in a form that is meant for a model."""

    def invoke(
        self, skill: str, arguments: Json | None, detached: bool = False, /, **options: Unpack[CallOptions]
    ) -> Operation[Answer]:
        if unknown := options.keys() - CallOptions.__optional_keys__:
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        background = detached or options.get("background", False)
        version = options.get("version") or self._lists.range_for(skill)
        listed = self._lists.find(skill, version)
        reads = skill == READ_RESULT or (listed is not None and listed.permission_level == "read")
        key = options.get("idempotency_key") or (None if reads and not background else str(uuid.uuid4()))
        extras = {
            "version": version,
            "context": self._context | (options.get("context") or {}),
            "decision_id": options.get("decision_id"),
            "trace_id": options.get("trace_id"),
        }
        # A registry ignores a preference that it does not know, where it would refuse a field.
        wishes = {"respond-async": background, "for-model": options.get("for_model", self.has_model)}
        prefer = ", ".join(name for name, is_wanted in wishes.items() if is_wanted)
        arguments = with_files_encoded(arguments) if isinstance(arguments, dict) else arguments
        body = {"skill": skill, "arguments": arguments or {}} | {k: v for k, v in extras.items() if v}
        deadline = time.monotonic() + options.get("wait_for_approval", 0)
        answer = yield from self._send_with_retries(body, key, prefer)
        while answer.code == "approval_required" and (yield from self._wait_for_decision(answer, deadline)):
            answer = yield from self._send_with_retries(body, key, prefer)
        # A plain call is `accepted` too if its worker stops, and hands its job over.
        return answer if detached else (yield from wait(self._transport, answer, None))

    def run_tool_call(self, call: object, **options: Unpack[CallOptions]) -> Operation[Json]:
        tool_call = read_tool_call(call, options.get("media", True))
        try:
            arguments = tool_call.parsed_arguments()
        except (ValueError, RecursionError) as error:
            message = f"The arguments are not valid JSON: {error}. Nothing was run. Send them again."
            return tool_call.result(local_error("invalid_arguments", message))
        options.setdefault("for_model", True)
        return tool_call.result((yield from self.invoke(tool_call.name, arguments, **options)))

    def _send_with_retries(self, body: Json, key: str | None, prefer: str) -> Operation[Answer]:
        """Retry a call that got no response. A write has a key, so it still runs only once."""
        may_have_run = False
        for pause in (*RETRY_PAUSES, None):
            try:
                return (yield from self._send(body, key, prefer))
            except (httpx.RequestError, Unreachable) as error:
                cause = repr(error)
                may_have_run |= not isinstance(error, _NOT_SENT)
                if self._transport.timeout and isinstance(error, httpx.TimeoutException):
                    # A repeat would outlast the program's own timeout.
                    break
                if isinstance(error, httpx.ReadTimeout):
                    # A patch may have raised the skill's timeout since it was listed.
                    with suppress(RegistryError):
                        yield from self._lists.get(None, body.get("context", {}), max_age=0)
            if pause:
                yield pause
        if key and may_have_run:
            message = (
                f"The registry's answer was lost ({cause}). The call may have run: check before repeating it."
            )
            return local_error("outcome_unknown", message, key)
        return local_error(
            "registry_unreachable", f"The registry did not answer ({cause}).", key, retryable=True
        )

    def _send(self, body: Json, key: str | None, prefer: str) -> Operation[Answer]:
        listed = self._lists.find(body["skill"], body.get("version"))
        skill_timeout = (listed.timeout_seconds or 0) if listed else MAX_SKILL_SECONDS
        headers = {"Idempotency-Key": key} if key else {}
        if prefer:
            headers["Prefer"] = prefer
        request = self._transport.build(
            "POST", "/v1/invoke", json=body, headers=headers, extra_seconds=skill_timeout
        )
        own_timeout = self._transport.timeout.read if self._transport.timeout else None
        deadline = time.monotonic() + (own_timeout or skill_timeout + MAX_POLL_SECONDS)
        pause = FIRST_POLL_SECONDS
        while True:
            answer = read_answer((yield request), key)
            if answer.code != "call_in_progress" or (remaining := deadline - time.monotonic()) <= 0:
                return answer
            yield min(pause, remaining)
            pause = min(2 * pause, MAX_POLL_SECONDS)

    def _wait_for_decision(self, answer: Answer, deadline: float) -> Operation[bool]:
        pause = FIRST_POLL_SECONDS
        while (remaining := deadline - time.monotonic()) > 0:
            yield min(pause, remaining)
            pause = min(2 * pause, MAX_POLL_SECONDS)
            try:
                approval = yield from self._transport.json("GET", route("approvals", answer.approval_id))
            except RegistryError as error:
                if is_outage(error):
                    continue
                # Repeating the call returns this error as an answer.
                return True
            if approval["status"] != "pending":
                return True
        return False
