"""A grant's rate limit, counted in the database so that it is exact across replicas."""

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import RateWindowRow
from skill_registry_server.invoke.call import BoundCall
from skill_registry_server.invoke.errors import CallError


async def count_toward_limits(db: Database, connection: AsyncConnection, bound: BoundCall) -> None:
    """Counts the call for every grant that covers it, or raises. A window starts with its first call."""
    now, caller = db.clock.time(), bound.call.caller.name
    for grant in sorted(bound.access.grants, key=lambda grant: grant.id):
        if limit := grant.rate_limit:
            has_ended, new_end = RateWindowRow.resets_at <= now, now + limit.per_seconds
            upsert = (
                db.dialect.insert(RateWindowRow)
                .values(caller=caller, grant_id=grant.id, calls=1, resets_at=new_end)
                .on_conflict_do_update(
                    index_elements=["caller", "grant_id"],
                    set_={
                        "calls": sa.case((has_ended, 1), else_=RateWindowRow.calls + 1),
                        "resets_at": sa.case((has_ended, new_end), else_=RateWindowRow.resets_at),
                    },
                )
                .returning(RateWindowRow.calls, RateWindowRow.resets_at)
            )
            calls, resets_at = (await connection.execute(upsert)).one()
            if calls > limit.calls:
                message = f"The limit of {limit.calls} calls in {limit.per_seconds:g} s is used up. Try again later."
                raise CallError("rate_limited", message, retry_after=resets_at - now)
