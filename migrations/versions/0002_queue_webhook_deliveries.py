"""Queue webhook deliveries"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
breaking = False


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("queued_revision", sa.BigInteger(), nullable=True))
    op.add_column(
        "webhooks", sa.Column("failed_in_a_row", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column("webhooks", sa.Column("disabled_reason", sa.Text(), nullable=True))
    op.create_table(
        "webhook_deliveries",
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["webhook_id"],
            ["webhooks.id"],
            name=op.f("webhook_deliveries_webhook_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("webhook_id", "revision", name=op.f("webhook_deliveries_pkey")),
    )
    op.create_index(op.f("webhook_deliveries_due_at_idx"), "webhook_deliveries", ["due_at"])
