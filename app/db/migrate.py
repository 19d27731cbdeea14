"""Brings a database up to this release's schema."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from app.db.database import Database
from app.errors import StartupError

if TYPE_CHECKING:
    from alembic.config import Config

# A wheel carries the migrations inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = next(
    folder for folder in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if folder.is_dir()
)


def revisions() -> set[str]:
    """Each migration's file name starts with its revision, a number."""
    return {path.name.partition("_")[0] for path in (FOLDER / "versions").glob("[0-9]*.py")}


def newest_revision() -> str:
    return max(revisions())


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    return config


def stored_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return revision


def upgrade(connection: sa.Connection, target: str) -> None:
    stored = stored_revision(connection)
    if stored and stored > newest_revision():
        raise StartupError(f"The database has schema {stored}, from a later release. Run that release.")
    if stored != target:
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic import command

        command.upgrade(alembic_config(connection), target)


async def migrate(db: Database) -> None:
    """Replicas that start together queue on a lock that ends with the transaction, so a pooler keeps it."""
    async with db.transaction() as session:
        connection = await session.connection()
        await connection.run_sync(db.dialect.lock_schema)
        await connection.run_sync(upgrade, newest_revision())
