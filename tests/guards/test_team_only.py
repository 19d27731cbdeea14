"""A skill that was public and is now team-only, wired into everything, as each role of another team sees it."""

from tests.guards.adapters import ADAPTERS
from tests.guards.table import rows
from tests.guards.things import Things
from tests.support.executor import Reply
from tests.support.world import ok

SECRET = "zanzibar"
"""In the hidden skill's id and description, and nowhere in a request."""
HIDDEN = f"{SECRET}_ledger"
QUERY = "how far along is my order"
ROLES = ("author", "approver", "agent", "monitor")


class Neighbours(Things):
    """The skills that requests name are public, and refer to the hidden one."""

    def _fields(self, id, **fields):
        return super()._fields(id, dependencies={"skills": {HIDDEN: "^1.0.0"}}) | fields

    def live(self):
        steps = [
            {"id": "first", "skill": HIDDEN, "on_failure": "fallback", "fallback": {"skill": HIDDEN}},
            {"id": HIDDEN, "skill": HIDDEN},
        ]
        executor = {"type": "composite", "steps": steps, "result": f"steps.{HIDDEN}"}
        return self._publish(self.name(), executor=executor)

    def pair(self):
        """The dependency is new in 1.0.1, which is deprecated in its favour."""
        id = self._publish(
            self._publish(self.name(), dependencies=None), "1.0.1", changelog=f"Uses {HIDDEN}."
        )
        deprecation = {"reason": f"Call {HIDDEN} itself.", "replaced_by": HIDDEN}
        ok(self.world.author.post(f"/v1/skills/{id}/deprecate", json=deprecation))
        return id


def publish_hidden(world, version, **fields):
    world.publish(
        HIDDEN,
        version,
        description=f"Use when a customer asks how far along an order is, in {SECRET}.",
        examples=[{"input": QUERY}],
        dependencies={"skills": {"stock": "*"}, "services": ["orders"]},
        health={"path": "/health", "interval_seconds": 1},
        **fields,
    )


def test_no_route_names_it_to_another_team(world):
    outsiders = {
        role: world.principal(f"billing_{role}", [role], ["billing"], [{"skills": "*", "max_level": "admin"}])
        for role in ROLES
    }
    billing = outsiders["author"]
    world.publish("stock", by=billing)
    publish_hidden(world, "1.0.0")
    world.publish("rival", by=billing, examples=[{"input": QUERY}])
    ok(world.author.post("/v1/cases", json={"cases": [{"query": f"{QUERY} {SECRET}", "expected": HIDDEN}]}))
    things = Neighbours(world)
    requests = [
        (adapter, row, row.filled(things))
        for adapter in ADAPTERS
        for row in rows(adapter)
        if row.who != "open"
    ]

    def use(client):
        """Returns the responses, and the addresses of their records."""
        found = ok(client.post("/v1/search", json={"query": QUERY, "trace_id": "task"}))
        feedback = {"verdict": "wrong", "expected": HIDDEN}
        ok(world.ops.post(f"/v1/decisions/{found['decision_id']}/feedback", json=feedback))
        responses = [client.invoke(things["pair"], trace_id="task").json()]
        for reply in ({}, Reply({"error": "No."}, 400)):
            world.executor.on(f"/{HIDDEN}", reply)
            responses.append(client.invoke(things["live"], trace_id="task").json())
        assert [response["code"] for response in responses] == ["ok", "ok", "executor_rejected"]
        return [found, *responses], f"/v1/decisions/{found['decision_id']}"

    decisions = {role: use(client)[1] for role, client in outsiders.items()}
    publish_hidden(world, "1.1.0", visibility="team")
    leaks = [f"a call showed {role}" for role, client in outsiders.items() if SECRET in str(use(client)[0])]
    ok(world.ops.post(f"/v1/skills/{HIDDEN}/versions/1.1.0/breaker/open", json={"reason": "Drill."}))

    pair, live = things["pair"], things["live"]
    more = [
        *(f"/v1/skills/{pair}{rest}" for rest in ("", "/history", "/versions/1.0.1")),
        *(
            f"/v1/skills/{id}/versions/1.0.0/{page}"
            for id in ("stock", "rival")
            for page in ("review", "gate")
        ),
        "/v1/skills/rival/versions/1.0.0/collisions",
        "/v1/skills/stock/dependents",
        "/v1/map?format=mermaid",
        "/v1/me/skills?format=openai&include_unavailable=true",
        "/v1/traces/task",
        f"/console/skills/{pair}",
        f"/console/map?skill={live}",
        "/console/skills/stock",
        "/console/operations/stock/1.0.0/retire",
        "/console/trace?id=task",
    ]
    for role, client in outsiders.items():
        adapters = {adapter: ADAPTERS[adapter](client) for adapter in ADAPTERS}
        for adapter, row, request in requests:
            if SECRET in adapters[adapter].send(row.method, *request).text:
                leaks.append(f"{row} showed {role}")
        for address in [*more, decisions[role]]:
            outcome = adapters["console" if address.startswith("/console") else "rest"].send(
                "GET", address, None
            )
            assert role != "author" or outcome.status == 200, (address, outcome.text)
            if SECRET in outcome.text:
                leaks.append(f"GET {address} showed {role}")
    assert not leaks, "\n".join(leaks)
    rejected = billing.post("/v1/skills/stock/retire", json={"reason": "Old."})
    assert SECRET not in str(ok(rejected, 409))

    for address in ("/v1/skills", "/v1/map", "/v1/breakers", "/v1/traces/task", "/v1/cases"):
        assert SECRET in world.author.get(address).text and SECRET in world.ops.get(address).text, address


def test_it_is_hidden_at_once_on_every_replica(world, start):
    outsider = world.principal("outsider", teams=["billing"], grants=[{"skills": "*"}])
    elsewhere = world.client(token=outsider.token, url=start().url)
    world.publish(HIDDEN)
    assert elsewhere.listed() == {HIDDEN: "1.0.0"}
    world.publish(HIDDEN, "1.1.0", visibility="team")
    assert elsewhere.listed() == {}
    ok(elsewhere.invoke(HIDDEN, version="1.0.0"), 404)
