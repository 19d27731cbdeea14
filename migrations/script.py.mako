"""${message}"""

import sqlalchemy as sa
from alembic import op

revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}
breaking = False  # True if the previous release could not serve the result


def upgrade() -> None:
    ${upgrades if upgrades else "pass"}
