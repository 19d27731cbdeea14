"""The periodic jobs. Each runs on one worker at a time, for the whole fleet."""

from collections.abc import Awaitable, Callable
from functools import partial

from skill_registry_server.db.leases import run_periodically
from skill_registry_server.events.deliveries import deliver_webhooks
from skill_registry_server.health.probes import run_probes
from skill_registry_server.insight.idle import review_idle_skills, wake_called_skills
from skill_registry_server.insight.retention import expire_decisions, expire_records, update_totals
from skill_registry_server.invoke.breakers.operations import close_idle_breakers
from skill_registry_server.invoke.cleanup import clear_expired
from skill_registry_server.lifecycle.canaries.watch import CanaryMonitor
from skill_registry_server.registry import Registry

# Each job, with the seconds from the end of one run to the next.
JOBS: dict[Callable[[Registry], Awaitable[object]], float] = {
    clear_expired: 60,
    close_idle_breakers: 60,
    expire_decisions: 3600,
    update_totals: 60,
    expire_records: 300,
    wake_called_skills: 5,
    review_idle_skills: 3600,
    run_probes: 1,
    deliver_webhooks: 0.5,
}


def start_jobs(registry: Registry) -> None:
    registry.tasks.keep(CanaryMonitor(registry).run())
    for job, seconds in JOBS.items():
        registry.tasks.keep(run_periodically(registry.db, job.__name__, seconds, partial(job, registry)))
