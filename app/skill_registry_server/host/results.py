"""Reads what a function returned, which may be plain data, a report of failure, or an envelope of its own."""

import re
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.host.outcomes import CallOutcome
from skill_registry_server.validation.schema_graph import POSSIBLY, Schema, SchemaGraph

_SUCCESSES = ("ok", "success", "succeeded", "0", "200")
_FAILURES = ("failed", "failure", "fail", "error", "timeout")
_VERDICT_KEYS = ("status", "code")
_REASON_KEYS = ("message", "msg", "error", "reason")
_ENVELOPE_KEYS = frozenset({*_VERDICT_KEYS, *_REASON_KEYS, "success", "data", "summary"})


def read_decorated_result(result: Any, output: Schema | None) -> CallOutcome:
    """A `@skill` function returns plain data, unless it reports a failure in keys that `output` does not declare."""
    if not isinstance(result, dict) or _ENVELOPE_KEYS.isdisjoint(result):
        return CallOutcome("ok", data=result)
    wrapping = _wrapping(result, _declared(output))
    if any(verdict in _FAILURES for verdict in _verdicts(wrapping)):
        return CallOutcome("failed", _reason(result))
    if len(wrapping) == len(result):
        code = _verdict(result.get("code"))
        if re.fullmatch("[45][0-9][0-9]", code) and any(result.get(key) for key in _REASON_KEYS):
            return CallOutcome("failed" if code.startswith("5") else "refused", _reason(result))
        if result.get("error") and not any(verdict in _SUCCESSES for verdict in _verdicts(wrapping)):
            return CallOutcome("failed", _reason(result))
    return CallOutcome("ok", data=result)


def read_result(result: Any, output: Schema | None) -> CallOutcome:
    """For an undecorated function. A key that `output` declares is the skill's own data.

    Even so, `status: failed` is a failure unless the schema lists that very value.
    """
    if not isinstance(result, dict) or _ENVELOPE_KEYS.isdisjoint(result):
        return CallOutcome("ok", data=result)
    declared = _declared(output)
    wrapping = _wrapping(result, declared)
    verdicts = _verdicts(wrapping)
    succeeded = bool(verdicts) and all(verdict in _SUCCESSES for verdict in verdicts)
    is_only_wrapping = len(wrapping) == len(result)
    has_failed = _declares_failure(result, declared) or any(verdict in _FAILURES for verdict in verdicts)
    is_envelope = is_only_wrapping or "error" in wrapping or "data" in wrapping
    if has_failed or (is_only_wrapping and not verdicts and wrapping.get("error")):
        return CallOutcome("failed", _reason(result))
    if verdicts and not succeeded and is_envelope:
        is_own_fault = any(len(verdict) == 3 and verdict.startswith("5") for verdict in verdicts)
        return CallOutcome("failed" if is_own_fault else "refused", _reason(result))
    if not succeeded:
        return CallOutcome("ok", data=result)
    rest = {key: value for key, value in result.items() if key not in wrapping}
    summary = wrapping.get("summary")
    return CallOutcome(
        "ok",
        message=str(wrapping.get("message") or wrapping.get("msg") or ""),
        data=wrapping.get("data", rest),
        summary=summary if isinstance(summary, str) else None,
    )


def _declared(output: Schema | None) -> dict[str, Any]:
    """The result's fields, also behind a reference or in a union."""
    graph = SchemaGraph(output or {})
    parts = graph.applying(graph.root, POSSIBLY)
    return {name: field for part in parts for name, field in part.get("properties", {}).items()}


def _wrapping(result: dict[str, Any], declared: dict[str, Any]) -> dict[str, Any]:
    keys = _ENVELOPE_KEYS | {"ok"} if result.get("ok") is False else _ENVELOPE_KEYS
    return {key: value for key, value in result.items() if key in keys and key not in declared}


def _verdicts(wrapping: dict[str, Any]) -> list[str]:
    verdicts = [_verdict(wrapping[key]) for key in _VERDICT_KEYS if key in wrapping]
    if isinstance(wrapping.get("success"), bool):
        verdicts.append("ok" if wrapping["success"] else "failed")
    return verdicts


def _reason(result: dict[str, Any]) -> str:
    reason = next((result[key] for key in _REASON_KEYS if result.get(key)), result)
    return (reason if isinstance(reason, str) else jsontext.dumps(reason))[:2000]


def _verdict(value: Any) -> str:
    return str(value).lower()


def _declares_failure(result: dict[str, Any], declared: dict[str, Any]) -> bool:
    status = result.get("status")
    schema = declared.get("status")
    return _verdict(status) in _FAILURES and not (
        isinstance(schema, dict) and status in schema.get("enum", ())
    )
