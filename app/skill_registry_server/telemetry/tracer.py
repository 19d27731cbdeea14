"""Samples and exports spans through the OpenTelemetry SDK, as the standard OTEL_* variables say."""

import os
from collections.abc import Mapping
from time import time_ns

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, TraceFlags

_SCOPE = InstrumentationScope("skill-registry")
_QUEUE_SIZE = 16_384
"""About two seconds of spans at full speed. With the SDK's 2,048, one slow export would drop some."""


class _Resource(Resource):
    # The exporter hashes each span's resource, which the SDK does by writing it as JSON.
    __hash__ = object.__hash__


class Tracer:
    """Stands in for the SDK's tracer, whose spans pay for locks, events and links that are not used here."""

    def __init__(self) -> None:
        resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "skill-registry")})
        self._resource = _Resource(resource.attributes, resource.schema_url)
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._sampler, self._ids, self._limits = provider.sampler, provider.id_generator, SpanLimits()
        queue_size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE_SIZE
        self._processor = BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=queue_size)

    def sample(self, name: str, kind: SpanKind, parent: SpanContext, context: Context) -> SpanContext:
        """The ids and flags of a new span. `context` holds its parent, which is invalid in a new trace."""
        if parent.is_valid:
            trace_id, flags = parent.trace_id, parent.trace_flags & TraceFlags.RANDOM_TRACE_ID
        else:
            trace_id, flags = self._ids.generate_trace_id(), TraceFlags.RANDOM_TRACE_ID
        result = self._sampler.should_sample(context, trace_id, name, kind)
        if result.decision is Decision.RECORD_AND_SAMPLE:
            flags |= TraceFlags.SAMPLED
        return SpanContext(
            trace_id, self._ids.generate_span_id(), False, TraceFlags(flags), result.trace_state
        )

    def export(
        self,
        name: str,
        kind: SpanKind,
        ids: SpanContext,
        parent: SpanContext,
        attributes: Mapping[str, str | int],
        status: Status,
        started: int,
    ) -> None:
        """Queue a span that ends now."""
        count, length = self._limits.max_span_attributes, self._limits.max_span_attribute_length
        is_limited = length is not None or (count is not None and len(attributes) > count)
        span = ReadableSpan(
            name,
            ids,
            parent if parent.is_valid else None,
            self._resource,
            BoundedAttributes(count, attributes, max_value_len=length) if is_limited else attributes,
            kind=kind,
            status=status,
            start_time=started,
            end_time=time_ns(),
            instrumentation_scope=_SCOPE,
        )
        self._processor.on_end(span)

    def shutdown(self) -> None:
        self._processor.shutdown()  # type: ignore[no-untyped-call]
