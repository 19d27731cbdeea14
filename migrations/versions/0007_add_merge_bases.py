"""Add merge bases"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    op.create_table(
        "merge_bases",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("import_digest", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.Column("stored_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", "version", "import_digest", name=op.f("merge_bases_pkey")),
    )
