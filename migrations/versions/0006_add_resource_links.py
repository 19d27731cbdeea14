"""Add resource links"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    op.create_table(
        "resource_links",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("sealed_source", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", "key", name=op.f("resource_links_pkey")),
    )
    with op.batch_alter_table("resource_links", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("resource_links_expires_at_idx"), ["expires_at"], unique=False)
