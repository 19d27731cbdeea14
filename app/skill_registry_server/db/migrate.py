"""Brings a database up to this release's schema, and leaves it usable by older releases where it can.

Two tables hold one revision each. `alembic_head` is the last migration applied. `alembic_version` is the
last breaking one: a release that knows that migration can serve the database. The second keeps Alembic's
usual name because release 0.1.0 reads it to decide whether it may start.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from skill_registry_server.core.errors import StartupError
from skill_registry_server.db.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

# A wheel carries the migrations inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = next(
    folder for folder in (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations") if folder.is_dir()
)
FIRST_REVISION = "0001"
HEAD, REQUIRED = (
    sa.Table(name, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))
    for name in ("alembic_head", "alembic_version")
)


def revisions() -> set[str]:
    """The revisions of this release's migrations. Each file's name starts with its own, a number."""
    return {path.name.partition("_")[0] for path in (FOLDER / "versions").glob("[0-9]*.py")}


def newest_revision() -> str:
    return max(revisions())


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    return config


def _read(connection: sa.Connection, table: sa.Table) -> str | None:
    if not sa.inspect(connection).has_table(table.name):
        return None
    revision: str | None = connection.scalar(sa.select(table.c.version_num))
    return revision


def _write(connection: sa.Connection, table: sa.Table, revision: str) -> None:
    table.create(connection, checkfirst=True)
    connection.execute(sa.delete(table))
    connection.execute(sa.insert(table).values(version_num=revision))


def stored_revision(connection: sa.Connection) -> str | None:
    """The last migration applied. A database that only release 0.1.0 has migrated has no `alembic_head`."""
    return _read(connection, HEAD) or _read(connection, REQUIRED)


def upgrade(connection: sa.Connection, target: str) -> None:
    required, stored = _read(connection, REQUIRED), stored_revision(connection)
    if required and required > newest_revision():
        raise StartupError(f"The database has schema {required}, from a later release. Run that release.")
    if stored and stored >= target:
        return
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.script import ScriptDirectory

    config = alembic_config(connection)
    if stored:
        _write(connection, HEAD, stored)
    command.upgrade(config, target)
    applied = ScriptDirectory.from_config(config).walk_revisions(head=target)
    breaking = (script.revision for script in applied if getattr(script.module, "breaking", False))
    _write(connection, REQUIRED, max(breaking, default=FIRST_REVISION))


async def migrate(db: Database) -> None:
    """Upgrade to the newest schema. Replicas queue on a transaction-level lock, which works behind a pooler."""
    async with db.transaction() as session:
        connection = await session.connection()
        await connection.run_sync(db.dialect.lock_schema)
        await connection.run_sync(upgrade, newest_revision())
