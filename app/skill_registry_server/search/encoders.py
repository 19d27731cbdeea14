"""The two ways to turn texts into vectors: a model in this process, or an endpoint."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol

import msgspec
import numpy as np

from skill_registry_server.core.offload import FairLock
from skill_registry_server.core.settings import Settings
from skill_registry_server.outbound.client import HttpClient
from skill_registry_server.outbound.model_endpoints import Endpoint
from skill_registry_server.search.engine.vectors import Floats, unit

if TYPE_CHECKING:
    from skill_registry_server.search.engine.onnx_model import OnnxModel


class Encoder(Protocol):
    name: str
    """Changes whenever the vectors would."""
    batch_size: int

    async def encode(self, texts: Sequence[str], timeout: float) -> Floats: ...


class LocalEncoder:
    # Small, since a search waits for the batch ahead of it.
    batch_size = 4

    def __init__(self, model: "OnnxModel") -> None:
        self.name = model.fingerprint
        self._model = model
        self._thread = ThreadPoolExecutor(1, "encoder")
        self._lock = FairLock()

    async def encode(self, texts: Sequence[str], timeout: float) -> Floats:
        async with self._lock:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._model.encode, texts)


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


class RemoteEncoder:
    # The most that some providers accept.
    batch_size = 10

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.name = f"{endpoint.url} {model}"
        self._endpoint = endpoint
        self._model = model
        self._dimensions = 0

    async def encode(self, texts: Sequence[str], timeout: float) -> Floats:
        body = {"model": self._model, "input": texts, "encoding_format": "float"}
        reply = await self._endpoint.post("/embeddings", body, _Embeddings, timeout)
        vectors = [each.embedding for each in sorted(reply.data, key=lambda each: each.index)]
        dimensions = self._dimensions or max(map(len, vectors), default=0)
        if not dimensions or [len(vector) for vector in vectors] != [dimensions] * len(texts):
            raise self._endpoint.failure("it did not give one vector of the usual size for each text")
        self._dimensions = dimensions
        return np.array([unit(np.array(vector, np.float32)) for vector in vectors])


async def open_encoder(settings: Settings, outbound: HttpClient) -> Encoder:
    if settings.embedding_url:
        endpoint = Endpoint(outbound, "embedding", settings.embedding_url, settings.embedding_key)
        return RemoteEncoder(endpoint, settings.embedding_model)
    loaded: Future[OnnxModel] = Future()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            from skill_registry_server.search.engine import onnx_model

            loaded.set_result(onnx_model.load(settings.embedding_model, settings.data_dir / "models"))
        except Exception as error:
            loaded.set_exception(error)

    # Not a pool's thread, which shutdown would wait for through a whole download.
    threading.Thread(target=load, name="model", daemon=True).start()
    return LocalEncoder(await asyncio.wrap_future(loaded))
