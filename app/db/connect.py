"""Finds the database that the settings name."""

import sqlalchemy as sa

from app.clock import Clock
from app.db.database import Database
from app.settings import Settings


def open_database(settings: Settings, clock: Clock, *, serving: bool = False) -> Database:
    if settings.database_url:
        return Database(settings.database_url.get_secret_value(), clock, serving=serving)
    settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    path = settings.data_dir / "registry.db"
    if not path.exists():
        path.touch(mode=0o600)
    return Database(sa.URL.create("sqlite", database=str(path)), clock, serving=serving)
