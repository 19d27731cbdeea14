"""A registry with many skills and agents, written straight into its database: the API would take minutes."""

from datetime import UTC, datetime

import numpy as np
import platformdirs
import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import Json

from benchmarks.peers.servers import Bench, Ours, topics
from skill_registry_server.access.grant import Grant
from skill_registry_server.access.tokens import PREFIX, hash_token
from skill_registry_server.core import jsontext
from skill_registry_server.core.settings import Settings
from skill_registry_server.manifest.stored_manifest import load_manifest
from skill_registry_server.search.engine import documents, onnx_model
from tests.support.world import Client

_DIMENSIONS = 384


def own_grants(number: int) -> list[dict[str, str]]:
    """No two agents share a grant, or a list."""
    return [{"skills": "order_*", "versions": f"<{number + 2}"}, {"skills": f"own_{number}_*"}]


def filled_registry(bench: Bench, skills: int, agents: int) -> Ours:
    """Each agent has one skill of its own, and all the others are everyone's."""
    url = bench.postgres.create_database()
    seed = bench.registry(url, embedding_model="none")
    seed.publish([seed.manifest("order_0")])
    seed.stop()
    ids = [f"order_{n}" for n in range(1, skills - agents)] + [f"own_{n}_skill" for n in range(agents)]
    tokens = [f"{PREFIX}benchmark{number}" for number in range(agents)]
    with psycopg.connect(url, row_factory=dict_row) as connection:
        _copy_skill(connection, ids)
        _add_agents(connection, tokens)
    ours = bench.registry(url)
    ours.skills, ours.agents, ours._author = skills, tokens, Client(ours.url, "author", seed.author.token)
    ours.await_vectors()
    return ours


def _insert(connection: psycopg.Connection, table: str, rows: list[dict]) -> None:
    with connection.cursor().copy(f"COPY {table} ({', '.join(rows[0])}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(
                [Json(value) if isinstance(value, list | dict) else value for value in row.values()]
            )


def _copy_skill(connection: psycopg.Connection, ids: list[str]) -> None:
    skill, version = (
        connection.execute(f"SELECT * FROM {name}").fetchone() for name in ("skills", "versions")
    )
    document = jsontext.decode(version["document"])
    manifest = load_manifest(version["document"], "order_0", "1.0.0")
    versions, texts = [], []
    for id in ids:
        own = {"id": id, "when_to_use": [topics(id)]}
        text = jsontext.dumps(document | own)
        versions.append(version | {"key": id, "document": text, "source_hash": jsontext.digest(text)})
        texts += documents.texts(manifest.model_copy(update=own))
    _insert(connection, "skills", [skill | {"key": id, "id": id} for id in ids])
    _insert(connection, "versions", versions)
    _add_vectors(connection, texts)


def _add_vectors(connection: psycopg.Connection, texts: list[str]) -> None:
    """Random vectors take as long to search as real ones."""
    models = platformdirs.user_cache_path("skill-registry") / "benchmark-data/models"
    model = onnx_model.load(Settings.model_fields["embedding_model"].default, models)
    vectors = (
        np.random.default_rng(1).standard_normal((len(texts), _DIMENSIONS), np.float32) / _DIMENSIONS**0.5
    )
    digests = (jsontext.digest_bytes(f"{model.fingerprint} {_DIMENSIONS}\n{text}".encode()) for text in texts)
    rows = [
        {"digest": digest, "vector": each.tobytes()} for digest, each in zip(digests, vectors, strict=True)
    ]
    _insert(connection, "vectors", rows)


def _add_agents(connection: psycopg.Connection, tokens: list[str]) -> None:
    principals, token_rows, now = [], [], datetime.now(UTC)
    for number, token in enumerate(tokens):
        name, grants = f"agent-{number}", [Grant(**each).document() for each in own_grants(number)]
        principals.append(
            {
                "name": name,
                "teams": ["shop"],
                "roles": ["agent"],
                "attributes": {},
                "grants": grants,
                "created_at": now,
            }
        )
        token_rows.append({"id": name, "principal": name, "hash": hash_token(token), "created_at": now})
    _insert(connection, "principals", principals)
    _insert(connection, "tokens", token_rows)
