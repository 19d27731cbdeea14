"""Sampling, the context that executors get, and a collector that is slow."""

from contextlib import contextmanager

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tests.support.executor import Reply
from tests.support.servers import ServerProcess
from tests.support.world import World, ok

TRACE, OTHER_TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "7" * 32, "00f067aa0ba902b7"


@contextmanager
def traced(tmp_path, executor, **variables):
    """A world that exports its spans to the executor, the last of them when the block ends."""
    server = ServerProcess(tmp_path, env={"OTEL_EXPORTER_OTLP_ENDPOINT": executor.url, **variables})
    try:
        yield World(server, executor)
    finally:
        executor.released.set()
        server.stop()


def exported(executor):
    return [
        span
        for export in executor.got("/v1/traces")
        for resource in ExportTraceServiceRequest.FromString(export.body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def test_a_callers_sampling_decision_and_state_reach_the_executor(tmp_path, executor):
    executor.on("/v1/traces", Reply(b""))
    sampler = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0"}
    with traced(tmp_path, executor, OTEL_EXPORTER_OTLP_HEADERS="x-team=shop", **sampler) as world:
        world.publish()
        state = {"tracestate": "vendor=1", "baggage": "user=alice"}
        for flags in ("00", "01", None):
            headers = {"traceparent": f"00-{TRACE}-{PARENT}-{flags}", **state} if flags else {}
            ok(world.agent.post("/v1/invoke", json={"skill": "order_status"}, headers=headers))
        params = {"name": "order_status", "_meta": {"traceparent": f"00-{OTHER_TRACE}-{PARENT}-01"}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        ok(world.agent.post("/mcp", json=call))

    unsampled, sampled, untraced, in_the_body = (request.headers for request in executor.got("/order_status"))
    execute, request, execute_for_mcp = exported(executor)
    assert unsampled["traceparent"].split("-")[1::2] == [TRACE, "00"]
    assert sampled["traceparent"] == f"00-{TRACE}-{execute.span_id.hex()}-01"
    assert (request.parent_span_id.hex(), execute.parent_span_id) == (PARENT, request.span_id)
    assert unsampled["tracestate"] == sampled["tracestate"] == "vendor=1"
    assert "baggage" not in sampled
    _, new_trace, _, flags = untraced["traceparent"].split("-")
    assert (new_trace != TRACE, int(flags, 16) & 1, untraced["tracestate"]) == (True, 0, None)
    assert in_the_body["traceparent"] == f"00-{OTHER_TRACE}-{execute_for_mcp.span_id.hex()}-01"
    assert executor.got("/v1/traces")[0].headers["x-team"] == "shop"


def test_a_failure_is_marked_by_its_code_and_attributes_keep_to_their_limit(tmp_path, executor):
    executor.on("/v1/traces", Reply(b""))
    with traced(tmp_path, executor, OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT="5") as world:
        world.publish()
        executor.on("/order_status", Reply(b"a stack trace", 500))
        world.agent.invoke("order_status")
    execute, request = exported(executor)[-2:]
    assert (execute.status.code, execute.status.message) == (Status.STATUS_CODE_ERROR, "executor_failed")
    assert (request.status.code, request.parent_span_id) == (Status.STATUS_CODE_ERROR, b"")
    assert {each.key: each.value.string_value for each in execute.attributes}["skill.id"] == "order"
    assert request.start_time_unix_nano < execute.start_time_unix_nano < execute.end_time_unix_nano


def test_no_span_is_dropped_while_the_collector_stalls(tmp_path, executor):
    executor.on("/v1/traces", lambda _: executor.released.wait(60) and Reply(b""))
    with traced(tmp_path, executor, OTEL_EXPORTER_OTLP_TIMEOUT="60") as world:
        for _ in range(2700):  # More than one batch and the SDK's default queue.
            world.admin.get("/healthz")
    assert sum(span.name == "GET /healthz" for span in exported(executor)) == 2700
