"""OpenTelemetry, off until the standard OTEL_EXPORTER_OTLP_* variables name an endpoint."""

import os
import re
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.propagators.textmap import Getter

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

RawHeaders = list[tuple[bytes, bytes]]

is_traceparent = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}").fullmatch
_tracer: trace.Tracer = trace.NoOpTracer()
_current: ContextVar[trace.Span] = ContextVar("span", default=trace.INVALID_SPAN)
_QUEUE_SIZE = 16_384
"""About two seconds of spans at full speed. With the SDK's 2,048, one slow export would drop some."""
_EMPTY = Context()
_NO_SPAN = nullcontext()


def start_tracing() -> "TracerProvider | None":
    global _tracer
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")):
        return None
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    class OnlyResource(Resource):
        # The exporter hashes each span's resource, which the SDK does by writing it as JSON.
        __hash__ = object.__hash__

    name = os.environ.get("OTEL_SERVICE_NAME", "skill-registry")
    resource = Resource.create({"service.name": name})
    provider = TracerProvider(resource=OnlyResource(resource.attributes, resource.schema_url))
    queue_size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE_SIZE
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=queue_size))
    _tracer = provider.get_tracer("skill-registry")
    return provider


class _CurrentSpan:
    """Makes a span current, and then ends it.

    It stands in for `start_as_current_span`, which costs more than an unsampled span does, and would record
    an exception's message, which may quote a request or a reply.
    """

    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def __enter__(self) -> trace.Span:
        self._token = _current.set(self._span)
        return self._span

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception):
            self._span.set_status(trace.StatusCode.ERROR, getattr(error, "code", type(error).__name__))
        _current.reset(self._token)
        self._span.end()


class _HeaderGetter(Getter[RawHeaders]):
    def get(self, carrier: RawHeaders, key: str) -> list[str] | None:
        wanted = key.lower().encode()
        return [value.decode("latin-1") for name, value in carrier if name == wanted] or None

    def keys(self, carrier: RawHeaders) -> list[str]:
        return [name.decode("latin-1") for name, _ in carrier]


_HEADER_GETTER = _HeaderGetter()


def server_span(method: str, headers: RawHeaders) -> AbstractContextManager[trace.Span]:
    """The span of a request, in its caller's trace."""
    parent = propagate.extract(headers, _EMPTY, _HEADER_GETTER)
    return _CurrentSpan(_tracer.start_span(method, parent, trace.SpanKind.SERVER))


def executor_span(
    skill: str, version: str, invocation_id: str, traceparent: str | None
) -> AbstractContextManager[object]:
    """The span of all of a call's attempts. An unsampled request gets none, and its own span stays current."""
    span = _current.get()
    current = span.get_span_context()
    # An MCP call can name its trace in the body, which the request's span knows nothing of.
    is_elsewhere = traceparent and trace.format_trace_id(current.trace_id) not in traceparent
    if not is_elsewhere and current.is_valid and not current.trace_flags.sampled:
        return _NO_SPAN
    parent = trace.set_span_in_context(span, _EMPTY)
    if is_elsewhere:
        parent = propagate.extract({"traceparent": traceparent or ""}, parent)
    attributes = {"skill.id": skill, "skill.version": version, "skill.invocation_id": invocation_id}
    return _CurrentSpan(_tracer.start_span(f"execute {skill}", parent, trace.SpanKind.CLIENT, attributes))


def add_trace_headers(headers: dict[str, str], traceparent: str | None) -> None:
    """Pass on the current span's context. With tracing off, the caller's `traceparent` goes as it came."""
    if traceparent:
        headers["traceparent"] = traceparent
    if (span := _current.get()) is not trace.INVALID_SPAN:
        propagate.inject(headers, trace.set_span_in_context(span, _EMPTY))


def trace_id_of(traceparent: str | None) -> str | None:
    """The trace id in a `traceparent`, if it is valid."""
    trace_id = traceparent[3:35] if traceparent and is_traceparent(traceparent) else ""
    return trace_id if trace_id.strip("0") else None
