"""Whether a version's executor works, as all workers should see it."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from skill_registry_server.db.tables import Row


class _OpenBreaker:
    key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    until: Mapped[float]
    cooldown: Mapped[float]
    held: Mapped[bool]
    trial_until: Mapped[float]


class BreakerRow(_OpenBreaker, Row):
    """A version's breaker that is not closed."""

    __tablename__ = "breakers"


class CallerBreakerRow(_OpenBreaker, Row):
    """One caller's breaker for a version, while it is not closed."""

    __tablename__ = "caller_breakers"

    caller: Mapped[str] = mapped_column(primary_key=True, sort_order=1)


class ProbeRow(Row):
    __tablename__ = "probes"
    key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    healthy: Mapped[bool]
    failures: Mapped[int]
    detail: Mapped[str | None]
    checked_at: Mapped[datetime]
