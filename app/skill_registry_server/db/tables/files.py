"""The files of bundles. A version's manifest names its own by digest, so equal files are stored once."""

from sqlalchemy.orm import Mapped, mapped_column

from skill_registry_server.db.tables import Row


class FileRow(Row):
    __tablename__ = "files"
    digest: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]
