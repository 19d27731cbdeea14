"""Add totals, trace outcomes and proposals"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "proposals",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("evidence", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("mined_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("proposals_pkey")),
    )
    op.create_table(
        "sweeps",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("up_to", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("sweeps_pkey")),
    )
    op.create_table(
        "tallies",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("entries", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("tallies_pkey")),
    )
    op.create_table(
        "totals",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("span", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("counts", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("key", "span", "start", "version", name=op.f("totals_pkey")),
    )
    with op.batch_alter_table("totals", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("totals_span_start_idx"), ["span", "start"], unique=False)

    op.create_table(
        "trace_outcomes",
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("successful", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("trace_id", "caller", name=op.f("trace_outcomes_pkey")),
    )
    with op.batch_alter_table("trace_outcomes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("trace_outcomes_at_idx"), ["at"], unique=False)

    with op.batch_alter_table("calls", schema=None) as batch_op:
        batch_op.add_column(sa.Column("context", sa.Text(), nullable=True))
