"""Add background calls"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    op.create_table(
        "background_calls",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("skill", sa.Text(), nullable=True),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("key_digest", sa.Text(), nullable=True),
        sa.Column("approval_id", sa.Text(), nullable=True),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("sealed_call", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_job", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_progress", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_input", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_answer", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("background_calls_pkey")),
    )
    with op.batch_alter_table("background_calls", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("background_calls_caller_expires_at_idx"), ["caller", "expires_at"], unique=False
        )
        batch_op.create_index(batch_op.f("background_calls_expires_at_idx"), ["expires_at"], unique=False)
        batch_op.create_index(
            batch_op.f("background_calls_worker_idx"),
            ["worker"],
            unique=False,
            postgresql_where=sa.text("expires_at IS NULL"),
            sqlite_where=sa.text("expires_at IS NULL"),
        )
