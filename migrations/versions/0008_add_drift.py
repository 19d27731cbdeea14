"""Add drift"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    op.create_table(
        "drift",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("baseline", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("listed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("changes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("draft", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("key", "version", name=op.f("drift_pkey")),
    )
