"""The periodic jobs. Each runs on one worker at a time, for the whole fleet."""

from collections.abc import Awaitable, Callable
from functools import partial

from app.db.leases import run_periodically
from app.insight.idle import review_idle_skills, wake_called_skills
from app.insight.retention import expire_decisions, expire_records, update_totals
from app.lifecycle.canaries.watch import CanaryWatch
from app.ops.breakers import close_idle_breakers
from app.ops.cleanup import clear_expired
from app.ops.deliveries import deliver_webhooks
from app.ops.probes import run_probes
from app.registry import Registry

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
    registry.tasks.keep(CanaryWatch(registry).run())
    for job, seconds in JOBS.items():
        registry.tasks.keep(run_periodically(registry.db, job.__name__, seconds, partial(job, registry)))
