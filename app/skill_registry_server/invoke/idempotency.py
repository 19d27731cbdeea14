"""`Idempotency-Key`: for a day, a caller's key answers as it did the first time."""

from collections.abc import Callable
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.keys import Keys
from skill_registry_server.catalog.follower import SILENT_SECONDS
from skill_registry_server.core import jsontext
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import IdempotencyRow
from skill_registry_server.db.tables.fleet import WorkerRow
from skill_registry_server.invoke.call import Call, CallContext
from skill_registry_server.invoke.failures import Failure, outcome_unknown
from skill_registry_server.invoke.response import InvokeResponse
from skill_registry_server.manifest.fields import skill_key

KEPT_FOR = timedelta(hours=24)
MAX_KEY_LENGTH = 255
_decode_answer: Callable[[bytes], InvokeResponse] = jsontext.decoder(InvokeResponse)


def key_digest(call: Call, key: str) -> str:
    """What is stored, and what the executor gets: two callers' keys never collide there."""
    if len(key) > MAX_KEY_LENGTH:
        raise Failure("invalid_request", f"An Idempotency-Key has at most {MAX_KEY_LENGTH} characters.")
    # A caller that could name a step's key could read the step's answer, or spoil the step beforehand.
    is_step = call.parent_id is not None
    return jsontext.digest([call.caller.name, is_step, key]).removeprefix("sha256:")


def _request_digest(call: Call) -> str:
    arguments = {} if call.arguments is None else call.arguments
    return jsontext.digest([skill_key(call.skill), call.version, arguments, call.context or {}])


def in_progress() -> Failure:
    message = "The first call with this key is still running. Repeat it shortly to get its answer."
    return Failure("call_in_progress", message, retry_after=1)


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
        self._take = insert.on_conflict_do_update(
            index_elements=["digest"],
            set_={column.name: column for column in insert.excluded if column.name != "digest"},
            where=IdempotencyRow.expires_at <= sa.bindparam("now"),
        ).returning(IdempotencyRow.digest)

    async def stored_answer(self, run: CallContext) -> InvokeResponse | None:
        async with self._db.read() as session:
            connection = await session.connection()
            found = await connection.execute(
                self._find, {"digest": run.idempotency_digest, "now": self._db.clock.now()}
            )
        if (row := found.first()) is None:
            return None
        if row.request_digest != _request_digest(run.call):
            message = "This Idempotency-Key was used for a different request. Use a new key for a new call."
            raise Failure("idempotency_key_reused", message)
        if row.sealed_answer:
            return _decode_answer(self._keys.open(row.sealed_answer, f"answer/{row.digest}"))
        if row.running:
            raise in_progress()
        lost = outcome_unknown("the worker that sent it stopped before the reply")
        answer = InvokeResponse.bare(lost.code, lost.detail, row.invocation_id)
        answer.skill, answer.version = run.call.skill, row.version
        return answer.signed(self._keys)

    async def take(self, session: AsyncSession, run: CallContext) -> bool:
        """Of concurrent repeats, one gets the key; the others wait here for its transaction."""
        now = self._db.clock.now()
        values = {
            "digest": run.idempotency_digest,
            "request_digest": _request_digest(run.call),
            "invocation_id": run.id,
            "version": run.release.version,
            "worker": self._db.name,
            "sealed_answer": None,
            "expires_at": now + KEPT_FOR,
        }
        connection = await session.connection()
        return (await connection.execute(self._take, {**values, "now": now})).first() is not None

    def seal(self, run: CallContext, answer: InvokeResponse) -> bytes:
        return self._keys.seal(jsontext.encode(answer), f"answer/{run.idempotency_digest}")
