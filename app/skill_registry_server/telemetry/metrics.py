"""Prometheus metrics. With several workers each writes to a shared folder, and a scrape adds them up."""

import os
from collections.abc import Callable, Iterable
from functools import lru_cache

from prometheus_client import REGISTRY, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.metrics_core import Metric
from prometheus_client.samples import Sample

_calls = Counter("skill_registry_calls", "Calls, by skill and code.", ["skill", "code"])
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


def exposition(state: Iterable[Metric], label_of: Callable[[str], str]) -> bytes:
    """The text of a scrape: the counters, and the gauges in `state`. `label_of` renames skills."""
    shared = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    counters = multiprocess.MultiProcessCollector(None) if shared else REGISTRY  # type: ignore[no-untyped-call]

    class Relabelled:
        def collect(self) -> Iterable[Metric]:
            return [_relabel(metric, label_of) for metric in (*counters.collect(), *state)]

    return generate_latest(Relabelled())


def _relabel(metric: Metric, label_of: Callable[[str], str]) -> Metric:
    """Merge the series of skills that share a label: counts add up, and a gauge takes the highest."""
    merged: dict[object, Sample] = {}
    for sample in metric.samples:
        skill = sample.labels.get("skill")
        if skill and (label := label_of(skill)) != skill:
            version = {"version": ""} if "version" in sample.labels else {}
            sample = sample._replace(labels=sample.labels | version | {"skill": label})
        series = (sample.name, *sorted(sample.labels.items()))
        if other := merged.get(series):
            values = (other.value, sample.value)
            sample = sample._replace(value=sum(values) if sample.name.endswith("_total") else max(values))
        merged[series] = sample
    metric.samples = list(merged.values())
    return metric
