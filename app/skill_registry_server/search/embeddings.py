"""Vectors for texts: the model is loaded in the background, and what it encodes for skills is stored."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import sqlalchemy as sa
import structlog

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import BadGateway, Unavailable
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.search import VectorRow
from skill_registry_server.outbound.client import HttpClient
from skill_registry_server.search.encoders import Encoder, open_encoder
from skill_registry_server.search.engine.calibration import PROBES, Calibration
from skill_registry_server.search.engine.vectors import Floats, Vectors

REQUEST_SECONDS = 3
BACKGROUND_SECONDS = 60
LOADING_SECONDS = 10
REST_SECONDS = 5
"""How long searches leave an endpoint alone after it failed."""
_LOOKUP = 500
_STORED = sa.select(VectorRow.digest, VectorRow.vector).where(
    VectorRow.digest.in_(sa.bindparam("digests", expanding=True))
)

log = structlog.get_logger()


class Embeddings:
    def __init__(self, settings: Settings, db: Database, outbound: HttpClient) -> None:
        self._settings, self._db, self._outbound = settings, db, outbound
        self._encoder: Encoder
        self._blank: Floats
        self._resting_until = 0.0
        self.calibration = Calibration()
        self.is_wanted = settings.uses_embeddings
        self._missing: str | None = "is still loading" if self.is_wanted else "is turned off"
        self.tried = asyncio.Event()
        """Set once the first attempt to load the model has ended, or has taken too long to wait for."""
        if not self.is_wanted:
            self.tried.set()

    @property
    def problem(self) -> str | None:
        """Why there are no vectors at present."""
        if self._missing:
            return f"the embedding model {self._missing}"
        return "the embedding endpoint is failing" if time.monotonic() < self._resting_until else None

    async def load(self) -> None:
        """Returns once the model works, however long that takes."""
        asyncio.get_running_loop().call_later(LOADING_SECONDS, self.tried.set)
        pause = 2
        while True:
            try:
                self._encoder = await open_encoder(self._settings, self._outbound)
                probed = await self._encode(PROBES, BACKGROUND_SECONDS)
                break
            except Exception as error:
                self._missing = "could not be loaded"
                model = self._settings.embedding_model
                log.warning("no embedding model; search runs on keywords", model=model, cause=str(error))
                self.tried.set()
                await asyncio.sleep(pause)
                pause = min(pause * 4, 900)
        self.calibration = Calibration.from_probes(probed)
        self._blank = np.zeros_like(probed[0])
        self._missing = None
        self.tried.set()

    async def of_request(self, texts: list[str]) -> Vectors | None:
        """Neither looked up nor stored. None if there are none to be had."""
        if self.problem:
            return None
        readable = {text: self.calibration.readable(text) for text in texts}
        try:
            return self._by_text(readable, await self._fresh(set(readable.values()), REQUEST_SECONDS))
        except BadGateway:
            return None

    async def stored(self, texts: Iterable[str]) -> Vectors | None:
        """Encodes only what no worker has stored yet."""
        if self.problem:
            return None
        readable = {text: self.calibration.readable(text) for text in texts}
        wanted = list(set(readable.values()))
        found: dict[str, Floats] = {}
        try:
            for start in range(0, len(wanted), _LOOKUP):
                found |= await self._stored(wanted[start : start + _LOOKUP])
        except BadGateway:
            return None
        return self._by_text(readable, found)

    async def _stored(self, texts: list[str]) -> dict[str, Floats]:
        prefix = f"{self._encoder.name} {len(self._blank)}\n"
        digests = {text: jsontext.digest_bytes((prefix + text).encode()) for text in texts}
        rows: dict[str, bytes] = {}
        with suppress(Unavailable):
            async with self._db.read() as session:
                result = await session.execute(_STORED, {"digests": list(digests.values())})
                rows = {row.digest: row.vector for row in result}
        found = {text: np.frombuffer(rows[each], "<f4") for text, each in digests.items() if each in rows}
        if fresh := await self._fresh(digests.keys() - found.keys(), BACKGROUND_SECONDS):
            # In one order, so that two workers cannot deadlock.
            new = [
                {"digest": digests[text], "vector": fresh[text].astype("<f4").tobytes()}
                for text in sorted(fresh)
            ]
            with suppress(Unavailable):
                async with self._db.transaction() as session:
                    insert = self._db.dialect.insert(VectorRow).on_conflict_do_nothing()
                    await (await session.connection()).execute(insert, new)
        return found | fresh

    async def _fresh(self, texts: set[str], seconds: float) -> dict[str, Floats]:
        worth_it = [text for text in texts if text.strip()]
        return dict(zip(worth_it, await self._encode(worth_it, seconds), strict=True)) if worth_it else {}

    async def _encode(self, texts: list[str], seconds: float) -> Floats:
        size = self._encoder.batch_size
        try:
            batches = [texts[start : start + size] for start in range(0, len(texts), size)]
            return np.concatenate([await self._encoder.encode(batch, seconds) for batch in batches])
        except BadGateway as failure:
            log.warning("no vectors; search runs on keywords", cause=failure.detail)
            self._resting_until = time.monotonic() + REST_SECONDS
            raise

    def _by_text(self, readable: dict[str, str], vectors: dict[str, Floats]) -> Vectors:
        return {text: vectors.get(read, self._blank) for text, read in readable.items()}
