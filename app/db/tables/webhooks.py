from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables import Row


class WebhookRow(Row):
    """A subscription, and its place in the event log."""

    __tablename__ = "webhooks"
    id: Mapped[str] = mapped_column(primary_key=True)
    team: Mapped[str | None]
    url: Mapped[str]
    events: Mapped[list[str]]
    sealed_secret: Mapped[bytes]
    revision: Mapped[int]
    attempts: Mapped[int]
    retry_at: Mapped[datetime | None]
    last_error: Mapped[str | None]
    given_up: Mapped[int]
