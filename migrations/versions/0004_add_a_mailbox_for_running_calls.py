"""Add a mailbox for running calls"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    op.create_table(
        "mailbox",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("sealed_message", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("address", name=op.f("mailbox_pkey")),
    )
