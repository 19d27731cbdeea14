"""`Idempotency-Key`: for a day, a repeat with the same key gets the first call's response."""

from collections.abc import Callable
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from skill_registry_server.access.keys import Keys
from skill_registry_server.catalog.follower import SILENT_SECONDS
from skill_registry_server.core import jsontext
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import IdempotencyRow
from skill_registry_server.db.tables.cluster import WorkerRow
from skill_registry_server.invoke.call import BoundCall, Call, Invocation
from skill_registry_server.invoke.errors import CallError, outcome_unknown
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.manifest.fields import skill_key

KEPT_FOR = timedelta(hours=24)
MAX_KEY_LENGTH = 255
_decode_response: Callable[[bytes], InvokeResponse] = jsontext.decoder(InvokeResponse)
# A call whose commit was in doubt may never have had its key, and a repeat may hold it by now.
_OWN_KEY = (IdempotencyRow.digest == sa.bindparam("key")) & (
    IdempotencyRow.invocation_id == sa.bindparam("call")
)
_STORE_RESPONSE = sa.update(IdempotencyRow).where(_OWN_KEY).values(sealed_answer=sa.bindparam("response"))
_RELEASE = sa.delete(IdempotencyRow).where(_OWN_KEY)


def key_digest(call: Call, key: str) -> str:
    """The form of a key that is stored and sent to the executor, in which two callers' keys never collide."""
    # A caller that could name a step's key could read the step's response, or spoil the step beforehand.
    is_step = call.parent_id is not None
    return jsontext.digest([call.caller.name, is_step, key]).removeprefix("sha256:")


def _request_digest(call: Call) -> str:
    arguments = {} if call.arguments is None else call.arguments
    return jsontext.digest([skill_key(call.skill), call.version, arguments, call.context or {}])


def _in_progress() -> CallError:
    message = "The first call with this key is still running. Repeat it shortly to get its response."
    return CallError("call_in_progress", message, retry_after=1)


class Idempotency:
    def __init__(self, db: Database, keys: Keys) -> None:
        self._db = db
        self._keys = keys
        worker_is_alive = sa.exists().where(
            WorkerRow.id == IdempotencyRow.worker,
            db.dialect.epoch_seconds - WorkerRow.heartbeat <= SILENT_SECONDS,
        )
        self._find = sa.select(IdempotencyRow.__table__, worker_is_alive.label("running")).where(
            IdempotencyRow.digest == sa.bindparam("digest"), IdempotencyRow.expires_at > sa.bindparam("now")
        )
        insert = db.dialect.insert(IdempotencyRow)
        self._acquire = insert.on_conflict_do_update(
            index_elements=["digest"],
            set_={column.name: column for column in insert.excluded if column.name != "digest"},
            where=IdempotencyRow.expires_at <= sa.bindparam("now"),
        ).returning(IdempotencyRow.digest)

    async def stored_response(self, invocation: Invocation) -> InvokeResponse | None:
        """The first response to this call's key, or None if the key is free."""
        call, values = invocation.call, {"digest": invocation.key_digest, "now": self._db.clock.now()}
        if len(call.idempotency_key or "") > MAX_KEY_LENGTH:
            raise CallError("invalid_request", f"An Idempotency-Key has at most {MAX_KEY_LENGTH} characters.")
        async with self._db.read() as session:
            row = (await (await session.connection()).execute(self._find, values)).first()
        if row is None:
            return None
        if row.request_digest != _request_digest(call):
            message = "This Idempotency-Key was used for a different request. Use a new key for a new call."
            raise CallError("idempotency_key_reused", message)
        if row.sealed_answer:
            return _decode_response(self._keys.open(row.sealed_answer, f"answer/{row.digest}"))
        if row.running:
            raise _in_progress()
        lost = outcome_unknown("the worker that sent it stopped before the reply")
        return InvokeResponse.of_error(lost, row.invocation_id, call.skill, row.version).signed(self._keys)

    async def acquire(self, connection: AsyncConnection, bound: BoundCall) -> None:
        """Acquires the call's key. Concurrent repeats wait for this transaction, and then raise."""
        now = self._db.clock.now()
        values = {
            "digest": bound.key_digest,
            "request_digest": _request_digest(bound.call),
            "invocation_id": bound.id,
            "version": bound.release.version,
            "worker": self._db.name,
            "sealed_answer": None,
            "expires_at": now + KEPT_FOR,
        }
        if (await connection.execute(self._acquire, {**values, "now": now})).first() is None:
            raise _in_progress()

    def seal(self, digest: str, response: InvokeResponse) -> bytes:
        return self._keys.seal(jsontext.encode(response), f"answer/{digest}")


async def settle_keys(connection: AsyncConnection, keys: list[tuple[str, str, bytes | None]]) -> None:
    """Takes (digest, invocation id, sealed response). Stores each response, and releases the keys without one."""
    rows = [{"key": digest, "call": call, "response": response} for digest, call, response in keys]
    if completed := [row for row in rows if row["response"]]:
        await connection.execute(_STORE_RESPONSE, completed)
    if released := [row for row in rows if not row["response"]]:
        await connection.execute(_RELEASE, released)
