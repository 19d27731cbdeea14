"""Stores and reads files by digest. Callers decide who may have them."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import batched
from skill_registry_server.db.tables.skills import FileRow

_DIGESTS_IN_A_QUERY = 1000


async def store_files(db: Database, session: AsyncSession, contents: Mapping[str, bytes]) -> None:
    """Store the contents, given by digest, that are not stored yet."""
    if rows := [{"digest": digest, "content": content} for digest, content in contents.items()]:
        connection = await session.connection()
        await connection.execute(db.dialect.insert(FileRow).on_conflict_do_nothing(), rows)


async def read_files(db: Database, digests: Iterable[str]) -> dict[str, bytes]:
    contents: dict[str, bytes] = {}
    for batch in batched(list(set(digests)), _DIGESTS_IN_A_QUERY):
        query = sa.select(FileRow.digest, FileRow.content).where(FileRow.digest.in_(batch))
        contents.update(await db.rows(query))
    return contents


async def read_paths(db: Database, files: Mapping[str, str]) -> dict[str, bytes]:
    """Turn a manifest's `files` into contents by path."""
    contents = await read_files(db, files.values())
    return {path: contents[digest] for path, digest in files.items()}
