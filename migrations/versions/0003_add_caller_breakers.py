"""Add a breaker for each caller"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    op.create_table(
        "caller_breakers",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("cooldown", sa.Double(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("trial_until", sa.Double(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", "version", "caller", name=op.f("caller_breakers_pkey")),
    )
