"""What every executor across the network shares: the headers that it gets, and what its status means."""

from typing import Any
from urllib.parse import quote

from skill_registry import exact_json
from skill_registry_server.catalog.directory import Directory
from skill_registry_server.core import jsontext
from skill_registry_server.core.clock import Clock
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.invoke.call import CallContext
from skill_registry_server.invoke.executors.destination import Destination, find_destination, signed_for_host
from skill_registry_server.invoke.failures import (
    AttemptFailure,
    Failure,
    not_set_up,
    out_of_resources,
    rate_limited,
)
from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.outbound.client import (
    AddressRefused,
    ConnectionLost,
    HttpClient,
    LocalError,
    Reply,
    ReplyTooLarge,
    Unreachable,
)
from skill_registry_server.outbound.signing import message_id

_MESSAGE_CHARACTERS = 1000


class Remote:
    def __init__(self, outbound: HttpClient, directory: Directory, clock: Clock, max_depth: int) -> None:
        self.max_depth = max_depth
        self._outbound = outbound
        self._directory = directory
        self._clock = clock

    def destination(self, run: CallContext, executor: RemoteExecutor) -> Destination:
        team = run.release.skill.owner
        to = find_destination(self._directory, executor, team)
        return signed_for_host(self._directory, to, team) if run.release.manifest.entry else to

    async def send(
        self,
        run: CallContext,
        to: Destination,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes | None,
    ) -> Reply:
        """Adds the registry's headers last, so that no argument can stand in for one."""
        release, call = run.release, run.call
        caller = call.caller.name if call.caller.name.isascii() else quote(call.caller.name)
        context = exact_json.dumps(run.context, separators=(",", ":")) if run.context else ""
        headers["Skill-Id"] = release.skill.id
        headers["Skill-Version"] = release.version
        headers["Skill-Source-Hash"] = release.source_hash
        headers["Skill-Caller"] = caller
        headers["Skill-Invocation-Id"] = run.id
        if context:
            headers["Skill-Context"] = context
        if run.idempotency_digest:
            headers["Idempotency-Key"] = run.idempotency_digest
        if call.traceparent:
            headers["traceparent"] = call.traceparent
        if to.auth:
            signed = message_id(
                run.id, release.skill.id, release.version, release.source_hash, caller, context
            )
            headers |= to.credentials(signed, self._clock.now(), body or b"")
        try:
            return await self._outbound.send(method, url, headers, body, pool=run.pool, progress=run.progress)
        except AddressRefused as error:
            raise not_set_up(f"its address is refused, as {error}") from None
        except LocalError as error:
            raise out_of_resources(str(error)) from None
        except Unreachable as error:
            raise AttemptFailure(str(error), sent=False, transient=True, unreachable=True) from None
        except ConnectionLost as error:
            raise AttemptFailure(str(error), in_doubt=True, transient=True, dropped=True) from None
        except ReplyTooLarge as error:
            raise AttemptFailure(str(error), in_doubt=True) from None

    def refuse_unless_successful(self, reply: Reply, to: Destination) -> None:
        """Only a rejection's words are relayed: a server error's may be a stack trace."""
        status = reply.status
        if 200 <= status < 300:
            return
        retry_after = reply.retry_after(self._clock.time())
        if status == 429:
            raise rate_limited(retry_after)
        if 400 <= status < 500 and status not in (401, 408):
            raise rejection(self._message(reply, to) or f"status {status}")
        raise AttemptFailure(
            f"it answered with status {status}",
            in_doubt=status in (502, 504),
            transient=status in (408, 502, 503, 504),
            retry_after=retry_after,
        )

    def _message(self, reply: Reply, to: Destination) -> str:
        said: Any
        try:
            said = jsontext.parse(reply.body, self.max_depth)
        except (ValueError, TooLarge):
            said = reply.body.decode(errors="replace")
        said = to.redact(said)
        while isinstance(said, dict) and (
            inner := said.get("message") or said.get("detail") or said.get("error")
        ):
            said = inner
        return said.strip() if isinstance(said, str) else jsontext.dumps(said)


def rejection(message: str) -> Failure:
    return Failure("executor_rejected", f"The executor rejected the call: {message[:_MESSAGE_CHARACTERS]}")
