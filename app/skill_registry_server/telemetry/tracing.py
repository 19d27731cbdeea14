"""OpenTelemetry, off until the standard OTEL_EXPORTER_OTLP_* variables name an endpoint."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from opentelemetry import propagate, trace

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

is_traceparent = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}").fullmatch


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


@contextmanager
def executor_span(skill: str, version: str, invocation_id: str) -> Iterator[str | None]:
    """Covers a call's attempts, and gives the `traceparent` to send on."""
    attributes = {"skill.id": skill, "skill.version": version, "skill.invocation_id": invocation_id}
    # An exception's message may quote a reply, so only its type is kept.
    with trace.get_tracer("skill-registry").start_as_current_span(
        f"execute {skill}",
        kind=trace.SpanKind.CLIENT,
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        carrier: dict[str, str] = {}
        propagate.inject(carrier)
        try:
            yield carrier.get("traceparent")
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR, getattr(error, "code", type(error).__name__))
            raise
