"""Reads what an undecorated function returned, which may be plain data or an envelope of its own."""

from typing import Any

from app import jsontext
from app.host.outcomes import Outcome
from app.manifest.fields import Schema

_SUCCESSES = ("ok", "success", "succeeded", "0", "200")
_FAILURES = ("failed", "failure", "fail", "error", "timeout")
_VERDICT_KEYS = ("status", "code")
_ENVELOPE_KEYS = frozenset(
    {*_VERDICT_KEYS, "success", "message", "msg", "error", "reason", "data", "summary"}
)


def read_result(result: Any, output: Schema | None) -> Outcome:
    """A key that `output` declares is the skill's own data.

    Even so, `status: failed` is a failure unless the schema lists that very value.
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
