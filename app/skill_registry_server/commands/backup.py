from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skill_registry import terminal
from skill_registry.errors import RegistryError

if TYPE_CHECKING:
    from skill_registry_server.core.settings import Settings
    from skill_registry_server.db.database import Database

commands = typer.Typer(rich_help_panel="Server")


def _run_on_database(work: Callable[["Database", "Settings"], Awaitable[dict[str, int]]], done: str) -> None:
    import asyncio

    from skill_registry_server.core import errors
    from skill_registry_server.core.clock import Clock
    from skill_registry_server.core.settings import read_settings
    from skill_registry_server.db.database import open_database

    async def run() -> dict[str, int]:
        settings = read_settings()
        db = open_database(settings, Clock())
        try:
            return await work(db, settings)
        finally:
            await db.close()

    try:
        counts = asyncio.run(run())
    except (errors.RegistryError, OSError) as error:
        raise RegistryError(str(error)) from None
    terminal.result(
        counts, f"{done}: {sum(counts.values())} rows, {counts.get('versions', 0)} of them versions."
    )


@commands.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Copy the database that the settings name to a new file. The secret key is not in it: keep that too."""
    from skill_registry_server.db.backup import back_up

    _run_on_database(lambda db, _: back_up(db, file), f"Backed up to {file}")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Fill the empty database that the settings name from a backup."""
    from skill_registry_server.access.bootstrap import existing_keys
    from skill_registry_server.db import backup

    def work(db: "Database", settings: "Settings") -> Awaitable[dict[str, int]]:
        keys = existing_keys(settings)
        return backup.restore(db, file, lambda check: bool(keys and keys.adopt(check)))

    _run_on_database(work, f"Restored {file}")
