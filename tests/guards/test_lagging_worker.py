"""An operation only commits, so each route and form must itself wait for the workers, and name those that lag."""

import pytest

from skill_registry_server.catalog import follower
from tests.catalog.test_failover import paused
from tests.guards.adapters import ADAPTERS
from tests.guards.table import Row, rows
from tests.guards.things import Things
from tests.support.world import ok

_MANIFEST = "{id: $new_name, version: 1.0.0, description: Tells., permission_level: read}"
_APPROVAL = 'decision: approve, source_hash: "$new_hash"'
PUBLISH_ON_APPROVAL = {
    "rest": [
        f"/v1/skills?owner=shop&publish_on_approval=true {_MANIFEST}",
        "/v1/bundles?owner=shop&publish_on_approval=true $new_bundle",
        f"/v1/batch?owner=shop&publish_on_approval=true {{action: register, items: [{_MANIFEST}]}}",
        "/v1/skills/$new_draft/versions/1.0.0/submit {publish_on_approval: true}",
        f"/v1/skills/$new_waiting/versions/1.0.0/review {{{_APPROVAL}}}",
        f"/v1/batch {{action: review, items: [{{id: $new_waiting, version: 1.0.0, {_APPROVAL}}}]}}",
    ],
    "console": [
        f'/console/submit {{owner: shop, publish_on_approval: "true", manifest: "{_MANIFEST}"}}',
        f"/console/review/$new_waiting/1.0.0/decide {{{_APPROVAL}}}",
    ],
}
"""Requests that change the catalog only because of an option, which the tables do not give."""


class MoreThings(Things):
    def waiting(self):
        """It is published once it has one approval."""
        manifest = self.world.manifest(self.name(), permission_level="write")
        record = ok(self.world.author.post("/v1/skills?publish_on_approval=true", json=manifest), 201)
        self["new_hash"] = record["source_hash"]
        return record["id"]


@pytest.fixture
def changes_among(start, monkeypatch):
    """Sends rows while a worker lags, checks those that change the catalog and their repeats, and returns them."""

    def send_all(world, adapter, table):
        things, lagging, changes, silent = MoreThings(world), start(), [], []
        monkeypatch.setattr(follower, "WAIT_SECONDS", 0)
        # On a slow machine, the paused worker must not come to count as stopped.
        monkeypatch.setattr(world.server.registry.follower, "_max_stale_seconds", 3600)
        warning = "1 worker has yet to apply it" if adapter == "console" else lagging.server.registry.db.name
        admin, agent = (ADAPTERS[adapter](client) for client in (world.admin, world.agent))

        def is_silent(caller, *request):
            outcome = caller.send(*request)
            next_page = caller.send("GET", "/console", None).text if outcome.status == 303 else ""
            return outcome.status < 400 and warning not in outcome.text + next_page

        with paused(lagging):
            for row in table:
                caller, request = admin if "admin" in row.allowed else agent, row.filled(things)
                revision = world.events(order="newest", limit=1)[0]["revision"]
                was_silent = is_silent(caller, row.method, *request)
                topics = {event["type"].partition(".")[0] for event in world.events(after=revision)}
                if topics & follower.CATALOG_TOPICS:
                    changes.append(row)
                    if was_silent or is_silent(caller, row.method, *request):
                        silent.append(str(row) if was_silent else f"{row}, repeated")
                things.forget_used()
        assert silent == []
        return changes

    return send_all


@pytest.mark.parametrize("adapter", ["rest", "console"])
def test_every_change_to_the_catalog_names_the_worker_that_lags(world, changes_among, adapter):
    assert len(changes_among(world, adapter, [row for row in rows(adapter) if row.who != "open"])) > 20


@pytest.mark.parametrize("adapter", ["rest", "console"])
def test_so_does_a_publication_on_approval(start, changes_among, adapter):
    table = [Row("people", "POST", *line.split(maxsplit=1)) for line in PUBLISH_ON_APPROVAL[adapter]]
    assert changes_among(start(approvals_read=0, approvals_write=1), adapter, table) == table
