"""Links that download instruction skills, for installers that send no token."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from skill_registry_server.db.tables import Row
from skill_registry_server.db.tables.access import PrincipalRow


class DownloadLinkRow(Row):
    __tablename__ = "download_links"
    id: Mapped[str] = mapped_column(primary_key=True)
    hash: Mapped[str] = mapped_column(unique=True)
    principal: Mapped[str] = mapped_column(ForeignKey(PrincipalRow.name), index=True)
    token_hash: Mapped[str | None]
    skills: Mapped[list[str]]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
