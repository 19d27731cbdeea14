"""Stores a call's data for a caller that asked for the summary alone."""

from datetime import timedelta

from skill_registry_server.access.keys import Keys
from skill_registry_server.access.principal import Principal
from skill_registry_server.core.errors import NotFound, Unavailable
from skill_registry_server.core.messages import clip
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import ResultRow
from skill_registry_server.invoke.call import BoundCall, ExecutorResult
from skill_registry_server.invoke.content import without_data
from skill_registry_server.invoke.response import ACCEPTED

KEPT_FOR = timedelta(hours=24)
_PREVIEW_CHARACTERS = 300


async def store_result(db: Database, keys: Keys, bound: BoundCall, result: ExecutorResult) -> ExecutorResult:
    """Stores the data and returns a summary. Without the database it returns the data, so that none is lost."""
    data = result.encoded
    row = ResultRow(
        invocation_id=bound.id,
        caller=bound.call.caller.name,
        sealed_data=keys.seal(data, f"result/{bound.id}"),
        expires_at=db.clock.now() + KEPT_FOR,
    )
    try:
        async with db.transaction() as session:
            session.add(row)
    except Unavailable:
        return result
    summary = result.summary or clip(data.decode(), _PREVIEW_CHARACTERS)
    message = f"The data is at /v1/invocations/{bound.id}/data for a day."
    if ACCEPTED in (result.message or ""):
        message = f"{ACCEPTED} {message}"
    # Text that the data repeats is left out with it.
    content = result.content and without_data(result.content, result.data)
    return result._replace(data=None, encoded=b"", summary=summary, message=message, content=content)


async def fetch_data(db: Database, keys: Keys, actor: Principal, invocation_id: str) -> bytes:
    async with db.read() as session:
        row = await session.get(ResultRow, invocation_id)
    if row is None or row.caller != actor.name or row.expires_at <= db.clock.now():
        raise NotFound("No data is kept for you under this invocation id.")
    return keys.open(row.sealed_data, f"result/{invocation_id}")
