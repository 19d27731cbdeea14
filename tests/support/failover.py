"""Swaps a database for an older copy of itself, as a failover to an asynchronous standby does."""

import subprocess

import sqlalchemy as sa

from tests.support.postgres import find_binaries
from tests.support.skipping import missing


class Failover:
    def __init__(self, postgres, database_url):
        self._postgres = postgres
        self._primary = database_url
        self._standby = postgres.create_database()
        self._binaries = find_binaries() or missing("Postgres")

    def copy(self):
        """The standby gets everything up to now, and nothing later."""
        dump = subprocess.check_output([self._binaries / "pg_dump", self._primary])
        restore = [self._binaries / "psql", "-X", "-v", "ON_ERROR_STOP=1", self._standby]
        subprocess.check_output(restore, input=dump)

    def promote(self):
        """Breaks every connection. New ones reach the standby."""
        primary, standby = (sa.make_url(url).database for url in (self._primary, self._standby))
        self._postgres.execute(f"DROP DATABASE {primary} WITH (FORCE)")
        self._postgres.execute(f"ALTER DATABASE {standby} RENAME TO {primary}")
        # An empty one takes its name, so that the clean-up finds what it expects.
        self._postgres.execute(f"CREATE DATABASE {standby}")

    def close(self):
        self._postgres.drop_database(self._standby)
