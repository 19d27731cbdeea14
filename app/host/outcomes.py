"""How a call ended, and the envelope that tells the registry so."""

from dataclasses import dataclass
from typing import Any

from app import jsontext
from app.manifest.fields import Schema

# Any other outcome travels as 200: the registry then reads its envelope, and relays the message.
_STATUSES = {
    "bad_request": 400,
    "bad_signature": 401,
    "not_reviewed": 403,
    "too_large": 413,
    "refused": 422,
    "not_hosted": 501,
    "unavailable": 503,
    "time_limit": 504,
}
_SUCCESSES = ("ok", "success", "succeeded", "0", "200")
_FAILURES = ("failed", "failure", "fail", "error", "timeout")
_VERDICT_KEYS = ("status", "code")
_ENVELOPE_KEYS = frozenset(
    {*_VERDICT_KEYS, "success", "message", "msg", "error", "reason", "data", "summary"}
)


@dataclass(frozen=True)
class Outcome:
    code: str
    message: str = ""
    data: Any = None
    summary: str | None = None
    detail: str = ""
    """For the skill's authors alone: an exception's text may hold a query or a password."""

    @property
    def http_status(self) -> int:
        return _STATUSES.get(self.code, 200)

    def envelope(self) -> dict[str, Any]:
        if self.code == "ok":
            return {"code": "ok", "message": self.message or None, "data": self.data, "summary": self.summary}
        return {"status": "failed", "code": self.code, "message": self.message}

    def __str__(self) -> str:
        return f"{self.code}: {self.detail or self.message}"


class Failed(Exception):
    def __init__(self, code: str, message: str, detail: str = "") -> None:
        super().__init__(detail or message)
        self.outcome = Outcome(code, message, detail=detail)


def read_result(result: Any, output: Schema | None) -> Outcome:
    """An undecorated function may return an envelope or plain data.

    A key that `output` declares is the skill's own data. Even so, `status: failed` is a failure unless the
    schema lists that very value.
    """
    if not isinstance(result, dict):
        return Outcome("ok", data=result)
    declared = (output or {}).get("properties", {})
    wrapping = {key: value for key, value in result.items() if key in _ENVELOPE_KEYS and key not in declared}
    verdicts = [_verdict(wrapping[key]) for key in _VERDICT_KEYS if key in wrapping]
    if isinstance(wrapping.get("success"), bool):
        verdicts.append("ok" if wrapping["success"] else "failed")
    succeeded = bool(verdicts) and all(verdict in _SUCCESSES for verdict in verdicts)
    is_only_wrapping = len(wrapping) == len(result)
    has_failed = _declares_failure(result, declared) or any(verdict in _FAILURES for verdict in verdicts)
    is_envelope = is_only_wrapping or "error" in wrapping or "data" in wrapping
    if has_failed or (is_only_wrapping and not verdicts and wrapping.get("error")):
        return Outcome("failed", _reason(result))
    if verdicts and not succeeded and is_envelope:
        is_own_fault = any(len(verdict) == 3 and verdict.startswith("5") for verdict in verdicts)
        return Outcome("failed" if is_own_fault else "refused", _reason(result))
    if not succeeded:
        return Outcome("ok", data=result)
    rest = {key: value for key, value in result.items() if key not in wrapping}
    summary = wrapping.get("summary")
    return Outcome(
        "ok",
        message=str(wrapping.get("message") or wrapping.get("msg") or ""),
        data=wrapping.get("data", rest),
        summary=summary if isinstance(summary, str) else None,
    )


def _reason(result: dict[str, Any]) -> str:
    reason = next((result[key] for key in ("message", "msg", "error", "reason") if result.get(key)), result)
    return (reason if isinstance(reason, str) else jsontext.dumps(reason))[:2000]


def _verdict(value: Any) -> str:
    return str(value).lower()


def _declares_failure(result: dict[str, Any], declared: dict[str, Any]) -> bool:
    status = result.get("status")
    schema = declared.get("status")
    return _verdict(status) in _FAILURES and not (
        isinstance(schema, dict) and status in schema.get("enum", ())
    )
