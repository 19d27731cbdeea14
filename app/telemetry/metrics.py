"""Prometheus metrics. With several workers each writes to a shared folder, and a scrape adds them up."""

import os
from collections.abc import Iterable
from functools import lru_cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.metrics_core import Metric

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_calls = Counter("skill_registry_calls", "Calls, by skill and answer.", ["skill", "code"])
# No skill label: with thousands of skills, each bucket would be thousands of series.
_call_seconds = Histogram(
    "skill_registry_call_seconds",
    "Time to answer a call.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120),
)
_requests = Counter("skill_registry_requests", "HTTP requests, by status.", ["status"])
retries = Counter("skill_registry_retries", "Attempts after a call's first.")

_calls_with = lru_cache(maxsize=None)(_calls.labels)
_requests_with = lru_cache(maxsize=None)(_requests.labels)


def count_call(skill: str, code: str, seconds: float) -> None:
    _calls_with(skill, code).inc()
    _call_seconds.observe(seconds)


def count_request(status: int) -> None:
    _requests_with(status).inc()


def exposition(state: Iterable[Metric]) -> bytes:
    """The counters, and gauges of state that is the same on every worker."""

    class State:
        def collect(self) -> Iterable[Metric]:
            return state

    registry = CollectorRegistry()
    shared = os.environ.get(FOLDER_VARIABLE)
    registry.register(multiprocess.MultiProcessCollector(None) if shared else REGISTRY)  # type: ignore[no-untyped-call]
    registry.register(State())
    return generate_latest(registry)
