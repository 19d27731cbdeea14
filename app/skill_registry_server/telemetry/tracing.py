"""OpenTelemetry, off until the standard OTEL_EXPORTER_OTLP_* variables name an endpoint."""

import os
import re
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from time import time_ns
from typing import TYPE_CHECKING, Self

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.propagators.textmap import Getter

if TYPE_CHECKING:
    from skill_registry_server.telemetry.tracer import Tracer

RawHeaders = list[tuple[bytes, bytes]]

is_traceparent = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}").fullmatch
_tracer: "Tracer"
_current: ContextVar["Span | None"] = ContextVar("span", default=None)
_EMPTY = Context()
_NO_SPAN = nullcontext()
_NO_STATUS = trace.Status()
_IS_W3C = "OTEL_PROPAGATORS" not in os.environ
"""With the default propagators the usual request skips them: they cost as much as the rest of an unsampled span."""


def start_tracing() -> "Tracer | None":
    global _tracer
    has_endpoint = any(
        os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")
    )
    if not has_endpoint or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    from skill_registry_server.telemetry.tracer import Tracer

    _tracer = Tracer()
    return _tracer


class Span:
    """The current span within its `with` block, at whose end it is exported if it was sampled."""

    def __init__(self, name: str, kind: trace.SpanKind, parent: Context) -> None:
        self.name, self._kind = name, kind
        self._parent = (trace.get_current_span(parent) if parent else trace.INVALID_SPAN).get_span_context()
        self.ids = _tracer.sample(name, kind, self._parent, parent)
        self.is_sampled = self.ids.trace_flags.sampled
        self.attributes: dict[str, str | int] = {}
        self._status = _NO_STATUS

    def as_parent(self) -> Context:
        return trace.set_span_in_context(trace.NonRecordingSpan(self.ids), _EMPTY)

    def fail(self, code: str | None = None) -> None:
        self._status = trace.Status(trace.StatusCode.ERROR, code)

    def __enter__(self) -> Self:
        self._token, self._started = _current.set(self), time_ns()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        _current.reset(self._token)
        if isinstance(error, Exception):
            # An exception's message may quote a request or a reply, so it is not recorded.
            self.fail(getattr(error, "code", type(error).__name__))
        if self.is_sampled:
            _tracer.export(
                self.name, self._kind, self.ids, self._parent, self.attributes, self._status, self._started
            )


class _HeaderGetter(Getter[RawHeaders]):
    def get(self, carrier: RawHeaders, key: str) -> list[str] | None:
        wanted = key.lower().encode()
        return [value.decode("latin-1") for name, value in carrier if name == wanted] or None

    def keys(self, carrier: RawHeaders) -> list[str]:
        return [name.decode("latin-1") for name, _ in carrier]


_HEADER_GETTER = _HeaderGetter()


def server_span(method: str, headers: RawHeaders) -> Span:
    """The span of a request, in its caller's trace."""
    is_new = _IS_W3C and b"traceparent" not in dict(headers)
    parent = _EMPTY if is_new else propagate.extract(headers, _EMPTY, _HEADER_GETTER)
    return Span(method, trace.SpanKind.SERVER, parent)


def executor_span(
    skill: str, version: str, invocation_id: str, traceparent: str | None
) -> AbstractContextManager[object]:
    """The span of all of a call's attempts. An unsampled request gets none, and its own span stays current."""
    current = _current.get()
    # An MCP call can name its trace in the body, which the request's span knows nothing of.
    if current and traceparent and trace.format_trace_id(current.ids.trace_id) in traceparent:
        traceparent = None
    if current and not current.is_sampled and not traceparent:
        return _NO_SPAN
    parent = current.as_parent() if current else _EMPTY
    if traceparent:
        parent = propagate.extract({"traceparent": traceparent}, parent)
    span = Span(f"execute {skill}", trace.SpanKind.CLIENT, parent)
    span.attributes = {"skill.id": skill, "skill.version": version, "skill.invocation_id": invocation_id}
    return span


def add_trace_headers(headers: dict[str, str], traceparent: str | None) -> None:
    """Pass on the current span's context. With tracing off, the caller's `traceparent` goes as it came."""
    if traceparent:
        headers["traceparent"] = traceparent
    if not (span := _current.get()):
        return
    if _IS_W3C and not (ids := span.ids).trace_state:
        headers["traceparent"] = f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"
    else:
        propagate.inject(headers, span.as_parent())


def trace_id_of(traceparent: str | None) -> str | None:
    """The trace id in a `traceparent`, if it is valid."""
    trace_id = traceparent[3:35] if traceparent and is_traceparent(traceparent) else ""
    return trace_id if trace_id.strip("0") else None
