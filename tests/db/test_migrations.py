import asyncio

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.clock import Clock
from app.db.database import Database
from app.db.migrate import migrate
from app.db.tables import all_tables
from app.errors import StartupError


def on_connection(url, work):
    async def run():
        db = Database(url, Clock())
        try:
            async with db.transaction() as session:
                result = await (await session.connection()).run_sync(work)
            await migrate(db)
            return result
        finally:
            await db.close()

    return asyncio.run(run())


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
def test_the_migrations_give_the_schema_of_the_models(database_url):
    def drift(connection):
        return compare_metadata(
            MigrationContext.configure(connection, opts={"compare_type": True}), all_tables()
        )

    assert on_connection(database_url, drift) == []


def test_a_database_from_a_later_release_is_left_alone(database_url):
    later = sa.text("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartupError, match="later release"):
        on_connection(database_url, lambda connection: connection.execute(later))
