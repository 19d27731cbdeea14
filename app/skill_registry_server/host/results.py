"""Reads what a function returned, which may be plain data, a report of failure, or an envelope of its own."""

import re
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.host.outcomes import CallOutcome
from skill_registry_server.validation.schema_graph import POSSIBLY, Schema, SchemaGraph

_SUCCESSES = ("ok", "success", "succeeded", "0", "200")
_FAILURES = ("failed", "failure", "fail", "error", "timeout")
_STATUS_KEYS = ("status", "code")
_REASON_KEYS = ("message", "msg", "error", "reason")
_ENVELOPE_KEYS = frozenset({*_STATUS_KEYS, *_REASON_KEYS, "success", "data", "summary"})


def read_decorated_result(result: Any, output: Schema | None) -> CallOutcome:
    """Read a `@skill` function's result as data, unless it reports a failure in keys that `output` lacks."""
    if not isinstance(result, dict) or _ENVELOPE_KEYS.isdisjoint(result):
        return CallOutcome("ok", data=result)
    envelope = _envelope_fields(result, _declared(output))
    if any(status in _FAILURES for status in _statuses(envelope)):
        return CallOutcome("failed", _reason(result))
    if len(envelope) == len(result):
        code = str(result.get("code")).lower()
        if re.fullmatch("[45][0-9][0-9]", code) and any(result.get(key) for key in _REASON_KEYS):
            return CallOutcome("failed" if code.startswith("5") else "refused", _reason(result))
        if result.get("error") and not any(status in _SUCCESSES for status in _statuses(envelope)):
            return CallOutcome("failed", _reason(result))
    return CallOutcome("ok", data=result)


def read_result(result: Any, output: Schema | None) -> CallOutcome:
    """Read an undecorated function's result. A key that `output` declares is the skill's own data.

    Even so, `status: failed` is a failure unless the schema lists that very value.
    """
    if not isinstance(result, dict) or _ENVELOPE_KEYS.isdisjoint(result):
        return CallOutcome("ok", data=result)
    declared = _declared(output)
    envelope = _envelope_fields(result, declared)
    statuses = _statuses(envelope)
    succeeded = bool(statuses) and all(status in _SUCCESSES for status in statuses)
    is_only_envelope = len(envelope) == len(result)
    has_failed = _declares_failure(result, declared) or any(status in _FAILURES for status in statuses)
    is_envelope = is_only_envelope or "error" in envelope or "data" in envelope
    if has_failed or (is_only_envelope and not statuses and envelope.get("error")):
        return CallOutcome("failed", _reason(result))
    if statuses and not succeeded and is_envelope:
        is_server_error = any(len(status) == 3 and status.startswith("5") for status in statuses)
        return CallOutcome("failed" if is_server_error else "refused", _reason(result))
    if not succeeded:
        return CallOutcome("ok", data=result)
    rest = {key: value for key, value in result.items() if key not in envelope}
    summary = envelope.get("summary")
    return CallOutcome(
        "ok",
        message=str(envelope.get("message") or envelope.get("msg") or ""),
        data=envelope.get("data", rest),
        summary=summary if isinstance(summary, str) else None,
    )


def _declared(output: Schema | None) -> dict[str, Any]:
    """The result's fields, also behind a reference or in a union."""
    graph = SchemaGraph(output or {})
    parts = graph.reachable(graph.root, POSSIBLY)
    return {name: field for part in parts for name, field in part.get("properties", {}).items()}


def _envelope_fields(result: dict[str, Any], declared: dict[str, Any]) -> dict[str, Any]:
    keys = _ENVELOPE_KEYS | {"ok"} if result.get("ok") is False else _ENVELOPE_KEYS
    return {key: value for key, value in result.items() if key in keys and key not in declared}


def _statuses(envelope: dict[str, Any]) -> list[str]:
    statuses = [str(envelope[key]).lower() for key in _STATUS_KEYS if key in envelope]
    if isinstance(envelope.get("success"), bool):
        statuses.append("ok" if envelope["success"] else "failed")
    return statuses


def _reason(result: dict[str, Any]) -> str:
    reason = next((result[key] for key in _REASON_KEYS if result.get(key)), result)
    return (reason if isinstance(reason, str) else jsontext.dumps(reason))[:2000]


def _declares_failure(result: dict[str, Any], declared: dict[str, Any]) -> bool:
    status, schema = result.get("status"), declared.get("status")
    is_listed = isinstance(schema, dict) and status in schema.get("enum", ())
    return str(status).lower() in _FAILURES and not is_listed
