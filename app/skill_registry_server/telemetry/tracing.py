"""OpenTelemetry, off until the standard OTEL_EXPORTER_OTLP_* variables name an endpoint."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from opentelemetry import propagate, trace

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

is_traceparent = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}").fullmatch
_tracer = trace.get_tracer("skill-registry")


def start_tracing() -> "TracerProvider | None":
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")):
        return None
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME", "skill-registry")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider


def _span(name: str, kind: trace.SpanKind, **options: Any) -> AbstractContextManager[trace.Span]:
    # An exception's message may quote a request or a reply, so none is recorded.
    return _tracer.start_as_current_span(
        name, kind=kind, record_exception=False, set_status_on_exception=False, **options
    )


def server_span(method: str, headers: Mapping[str, str]) -> AbstractContextManager[trace.Span]:
    """The span of a request, in its caller's trace."""
    context, attributes = propagate.extract(headers), {"http.request.method": method}
    return _span(method, trace.SpanKind.SERVER, context=context, attributes=attributes)


@contextmanager
def executor_span(skill: str, version: str, invocation_id: str, parent: str | None) -> Iterator[str | None]:
    """The span of all of a call's attempts. Yields the `traceparent` to send on."""
    attributes = {"skill.id": skill, "skill.version": version, "skill.invocation_id": invocation_id}
    # An MCP call can name its trace in the body, which the request's span knows nothing of.
    trace_id = trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)
    context = propagate.extract({"traceparent": parent}) if parent and trace_id not in parent else None
    with _span(f"execute {skill}", trace.SpanKind.CLIENT, context=context, attributes=attributes) as span:
        carrier: dict[str, str] = {}
        propagate.inject(carrier)
        try:
            yield carrier.get("traceparent")
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR, getattr(error, "code", type(error).__name__))
            raise
