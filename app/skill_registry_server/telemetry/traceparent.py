"""Joins a call or a search to its caller's W3C trace."""

from skill_registry_server.telemetry.tracing import is_traceparent


def trace_id_of(traceparent: str | None) -> str | None:
    """The trace id in a `traceparent`, if it is valid."""
    trace_id = traceparent[3:35] if traceparent and is_traceparent(traceparent) else ""
    return trace_id if trace_id.strip("0") else None
