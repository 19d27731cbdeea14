"""Finds the database that the settings name."""

import sqlalchemy as sa

from skill_registry_server.core.clock import Clock
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database


def open_database(settings: Settings, clock: Clock, *, serving: bool = False) -> Database:
    if settings.database_url:
        return Database(settings.database_url.get_secret_value(), clock, serving=serving)
    settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    path = settings.data_dir / "registry.db"
    if not path.exists():
        path.touch(mode=0o600)
    return Database(sa.URL.create("sqlite", database=str(path)), clock, serving=serving)
