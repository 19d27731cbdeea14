"""How each version's MCP tool has changed since review."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from skill_registry_server.db.tables import Row


class DriftRow(Row):
    __tablename__ = "drift"
    key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    # The tool at the first comparison, as a manifest. Only for a version whose import did not record all of it.
    baseline: Mapped[str | None]
    # Of the tool as it was last compared, and when that list was asked for.
    digest: Mapped[str]
    listed_at: Mapped[datetime]
    changes: Mapped[list[dict[str, Any]]]
    # Set while the version is stopped.
    reason: Mapped[str | None]
    draft: Mapped[str | None]
