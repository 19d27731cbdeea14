"""One call, as it waits to be written."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from app import jsontext
from app.db.tables.calls import CallRow
from app.manifest.model import Manifest

COLUMNS = [column.name for column in CallRow.__table__.columns]
MAX_PAYLOAD_BYTES = 64 * 1024


@dataclass(slots=True)
class CallRecord:
    id: str
    at: float
    key: str
    version: str | None
    team: str | None
    caller: str
    source: str
    code: str
    duration_ms: float | None
    trace_id: str | None
    decision_id: str | None
    parent_id: str | None
    details: str | None = None
    arguments: str | None = None
    result: str | None = None

    is_written: bool = False
    has_row: bool = False
    """A write's row was stored before it was sent; this record replaces it."""
    idempotency_digest: str | None = None
    sealed_answer: bytes | None = None
    """What its idempotency key answers from now on. None gives the key back."""

    def row(self) -> tuple[Any, ...]:
        return (
            *(self.id, datetime.fromtimestamp(self.at, UTC), self.key, self.version, self.team, self.caller),
            *(self.source, self.code, self.duration_ms, self.trace_id, self.decision_id, self.parent_id),
            *(self.details, self.arguments, self.result),
        )

    @property
    def size(self) -> int:
        """Roughly the memory that it holds."""
        payloads = len(self.details or "") + len(self.arguments or "") + len(self.result or "")
        return 500 + payloads + len(self.sealed_answer or b"")

    def attach(self, manifest: Manifest | None, arguments: Any, result: Any, details: dict[str, Any]) -> None:
        """As JSON text, in which no value can be one that Postgres refuses."""
        self.details = jsontext.dumps(details) if details else None
        if manifest and manifest.store_payloads:
            self.arguments = _payload(arguments)
            self.result = None if result is None else _payload(result)


def _payload(value: Any) -> str:
    text = jsontext.encode(value)
    return text.decode() if len(text) <= MAX_PAYLOAD_BYTES else jsontext.dumps({"$omitted_bytes": len(text)})
