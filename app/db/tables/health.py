"""Whether a version's executor works, as all workers should see it."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables import Row


class BreakerRow(Row):
    """A breaker that is not closed."""

    __tablename__ = "breakers"
    key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    until: Mapped[float]
    cooldown: Mapped[float]
    held: Mapped[bool]
    trial_until: Mapped[float]


class ProbeRow(Row):
    __tablename__ = "probes"
    key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    healthy: Mapped[bool]
    failures: Mapped[int]
    detail: Mapped[str | None]
    checked_at: Mapped[datetime]
