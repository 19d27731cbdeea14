"""The Prometheus endpoint: gauges read from the catalog, beside the workers' counters."""

from functools import partial

from prometheus_client.core import GaugeMetricFamily

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.follower import Follower
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.telemetry.metrics import exposition


def scrape(catalog: Catalog, follower: Follower, actor: Principal) -> bytes:
    """Render all metrics as Prometheus text. It needs no database, so it works during an outage."""
    actor.require(Role.OPS, Role.MONITOR)
    live = catalog.skills.live()
    breakers = GaugeMetricFamily(
        "skill_registry_breaker_open", "Breakers that are not closed.", labels=["skill", "version", "scope"]
    )
    probes = GaugeMetricFamily(
        "skill_registry_probe_failing", "Probes that are failing.", labels=["skill", "version"]
    )
    scopes = {(each.release, "caller" if each.caller else "all") for each in catalog.skills.circuits()}
    for release, scope in scopes:
        if release.is_live:
            breakers.add_metric([release.skill.id, release.version, scope], 1)
    for release in live:
        if not release.healthy:
            probes.add_metric([release.skill.id, release.version], 1)
    versions = GaugeMetricFamily(
        "skill_registry_live_versions", "Published and deprecated versions.", len(live)
    )
    revision = GaugeMetricFamily("skill_registry_revision", "The last change applied.", catalog.revision)
    age = GaugeMetricFamily(
        "skill_registry_catalog_age_seconds",
        "Since the responding worker could last both read and write the database.",
        follower.seconds_impaired,
    )
    return exposition([breakers, probes, versions, revision, age], partial(_skill_label, catalog.skills))


def _skill_label(skills: Skills, skill_id: str) -> str:
    """Label a team-only skill by its team, whatever the token, since anyone who reads a dashboard sees it."""
    skill = skills.find(skill_id)
    if skill is None:
        return "(unpublished)"
    return f"team-only:{skill.owner}" if skill.team_only else skill_id
