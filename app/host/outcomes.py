"""How a call ended, and the envelope that tells the registry so."""

from dataclasses import dataclass
from typing import Any

from app import jsontext
from app.manifest.fields import Schema

_STATUSES = {
    "ok": 200,
    "bad_request": 400,
    "bad_signature": 401,
    "not_reviewed": 403,
    "too_large": 413,
    "refused": 422,
    "not_hosted": 501,
    "unavailable": 503,
    "time_limit": 504,
}
_SUCCESSES = ("ok", "success", "0", "200")
_FAILURES = ("failed", "failure", "fail", "error")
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

    @property
    def http_status(self) -> int:
        return _STATUSES.get(self.code, 500)


class Failed(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.outcome = Outcome(code, message)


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
    if (
        any(verdict in _FAILURES for verdict in verdicts)
        or (verdicts and not succeeded and (is_only_wrapping or "error" in wrapping or "data" in wrapping))
        or _declares_failure(result, declared)
        or (is_only_wrapping and not verdicts and wrapping.get("error"))
    ):
        reason = next(
            (result[key] for key in ("message", "msg", "error", "reason") if result.get(key)), result
        )
        return Outcome("refused", (reason if isinstance(reason, str) else jsontext.dumps(reason))[:2000])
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


def _verdict(value: Any) -> str:
    return str(value).lower()


def _declares_failure(result: dict[str, Any], declared: dict[str, Any]) -> bool:
    status = result.get("status")
    schema = declared.get("status")
    return _verdict(status) in _FAILURES and not (
        isinstance(schema, dict) and status in schema.get("enum", ())
    )
