"""A grant's rate limit, counted in the database so that it is exact across replicas."""

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import RateWindowRow
from skill_registry_server.invoke.call import CallContext
from skill_registry_server.invoke.failures import Failure


async def count_toward_limits(db: Database, session: AsyncSession, run: CallContext) -> None:
    """Every grant that covers the call counts it. A window starts with its first call."""
    now = db.clock.time()
    for grant in sorted(run.access.grants, key=lambda grant: grant.id):
        if limit := grant.rate_limit:
            ended = RateWindowRow.resets_at <= now
            count = (
                db.dialect.insert(RateWindowRow)
                .values(
                    caller=run.call.caller.name, grant_id=grant.id, calls=1, resets_at=now + limit.per_seconds
                )
                .on_conflict_do_update(
                    index_elements=["caller", "grant_id"],
                    set_={
                        "calls": sa.case((ended, 1), else_=RateWindowRow.calls + 1),
                        "resets_at": sa.case((ended, now + limit.per_seconds), else_=RateWindowRow.resets_at),
                    },
                )
            )
            calls, resets_at = (
                await session.execute(count.returning(RateWindowRow.calls, RateWindowRow.resets_at))
            ).one()
            if calls > limit.calls:
                message = f"The limit of {limit.calls} calls in {limit.per_seconds:g} s is used up. Try again later."
                raise Failure("rate_limited", message, retry_after=resets_at - now)
