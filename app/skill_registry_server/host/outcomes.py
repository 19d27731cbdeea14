"""How a call ended, and the envelope that tells the registry so."""

from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.invoke.content import Block

# Any other outcome travels as 200: the registry then reads its envelope, and relays the message.
_STATUSES = {
    "bad_request": 400,
    "bad_signature": 401,
    "too_large": 413,
    "refused": 422,
    "not_hosted": 501,
    "not_reviewed": 501,
    "unavailable": 503,
    "time_limit": 504,
}


@dataclass(frozen=True)
class CallOutcome:
    code: str
    message: str = ""
    data: Any = None
    summary: str | None = None
    content: list[Block] = field(default_factory=list)
    detail: str = ""
    """For the skill's authors only: an exception's text may hold a query or a password."""

    @property
    def http_status(self) -> int:
        return _STATUSES.get(self.code, 200)

    def envelope(self) -> dict[str, Any]:
        if self.code == "ok":
            fields = {"message": self.message or None, "data": self.data, "summary": self.summary}
            return {"code": "ok", **fields, **({"content": self.content} if self.content else {})}
        detail = {"detail": self.detail} if self.detail else {}
        return {"status": "failed", "code": self.code, "message": self.message, **detail}

    def __str__(self) -> str:
        return f"{self.code}: {self.detail or self.message}"


class CallFailed(Exception):
    def __init__(self, code: str, message: str, detail: str = "") -> None:
        super().__init__(detail or message)
        self.outcome = CallOutcome(code, message, detail=detail)
