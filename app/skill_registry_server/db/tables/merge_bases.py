"""What imports and folders gave, before a team's edits."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from skill_registry_server.db.tables import Row


class MergeBaseRow(Row):
    """The manifest that a version's source gave. It stays when the version is replaced by hand."""

    __tablename__ = "merge_bases"
    key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    # The manifest's `metadata.imported.digest`. Empty for the upload of a folder.
    import_digest: Mapped[str] = mapped_column(primary_key=True)
    document: Mapped[str]
    stored_at: Mapped[datetime]
