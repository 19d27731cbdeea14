"""Every page, over a registry in which each text field holds markup."""

import re

import pytest

from skill_registry.bundles.archives import pack
from tests.support.console import text_of
from tests.support.executor import Reply
from tests.support.world import ok, version_path


def marked(field):
    """It would leave an element `x-y` behind if it broke out of any context."""
    return f"""{field}"'></textarea></pre></title></svg><x-y></x-y><img src=x onerror=alert(1)>{{{{7*7}}}}`"""


SHOWN = """name description when_to_use when_not_to_use fallback example notes invariant changelog metadata
    parameter parameter_description choice rule output argument result refusal trace query comment review deprecation
    rollback disable breaker contact label attribute instructions file approval"""


@pytest.fixture
def world(start):
    world = start()
    fields = {name: marked(name) for name in ("name", "description", "fallback", "notes", "changelog")} | {
        "when_to_use": [marked("when_to_use")],
        "when_not_to_use": [marked("when_not_to_use")],
        "examples": [{"input": marked("example")}],
        "invariants": [marked("invariant")],
        "metadata": {"anything": marked("metadata")},
        "postconditions": [{"check": "`true`", "message": marked("rule")}],
        "parameters": {
            "type": "object",
            "properties": {
                marked("parameter"): {"type": "string", "description": marked("parameter_description")},
                "choice": {"enum": [marked("choice")]},
                "order_id": {"type": "string"},
            },
        },
        "output": {"type": "object", "properties": {marked("output"): {"type": "string"}}},
    }
    admin, agent, because = world.admin, world.agent, lambda field: {"reason": marked(field)}
    world.grant("admin", {"skills": "*"})
    first = world.publish(**fields)
    world.publish(version="1.0.1", **fields)
    ok(admin.post("/v1/skills/order_status/rollback", json=because("rollback") | {"from": "1.0.1"}))
    world.publish(version="1.0.2", options={"canary_agents": ["nobody"]}, **fields)
    waiting = world.register(version="2.0.0", **fields | {"description": marked("reworded")})
    ok(admin.post(f"{version_path(waiting)}/comments", json={"text": marked("comment")}), 201)
    review = {"decision": "approve", "source_hash": waiting["source_hash"], "comment": marked("review")}
    ok(admin.post(f"{version_path(waiting)}/review", json=review))
    ok(admin.post(f"{version_path(first)}/deprecate", json=because("deprecation")))

    trace = {"trace_id": marked("trace")}
    ok(agent.post("/v1/search", json={"query": marked("query"), **trace}))
    for reply in (Reply({"message": marked("refusal")}, 400), {"said": marked("result")}):
        world.executor.on("/order_status", reply)
        agent.invoke("order_status", {"order_id": marked("argument")}, **trace)

    needs = {"skills": {"order_status": "^1.0.0"}, "services": ["shop"]}
    refund = world.publish("refund", permission_level="write", dependencies=needs, **fields)
    agent.invoke("refund", {"order_id": marked("approval")}, **trace)
    ok(admin.post(f"{version_path(refund)}/breaker/open", json=because("breaker")))
    ok(admin.post("/v1/cases", json={"cases": [{"query": marked("query"), "expected": "order_status"}]}))
    ok(admin.post("/v1/skills/refund/disable", json=because("disable")))
    ok(admin.put("/v1/teams/shop", json={"contact": marked("contact")}))
    world.principal(
        "客服 助手", teams=["客服"], label=marked("label"), attributes={"any": marked("attribute")}
    )
    files = {
        "SKILL.md": f"---\nname: tone\ndescription: Tone.\n---\n[a](javascript:alert(1)) {marked('instructions')}",
        "page.html": marked("file"),
    }
    ok(
        world.author.post("/v1/bundles", content=pack({path: text.encode() for path, text in files.items()})),
        201,
    )
    return world


def test_markup_stays_text_and_every_page_fits_a_phone(world, console, tab):
    searched = f"/console/playground?query={marked('description')}"
    paths = [
        path
        for path, page in console(world, world.admin).crawl(searched)
        if page.text.strip().startswith("<!doc")
    ]
    # With the policy out of the way, only escaping keeps the markup inert.
    page = tab(world.admin, bypass_csp=True, viewport={"width": 360, "height": 740})
    alerts, requests, seen = [], [], ""
    page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def look(where):
        found = page.evaluate(
            """() => ({
                intruders: document.querySelectorAll("x-y, script, [onerror], [style], [href^=javascript]").length,
                overflow: document.documentElement.scrollWidth - innerWidth,
                unlabelled: [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
                    .filter(control => !control.labels.length).length,
                text: document.body.textContent,
            })"""
        )
        text = found.pop("text")
        assert found == {"intruders": 0, "overflow": 0, "unlabelled": 0}, where
        return text

    for path in paths:
        page.goto(world.url + path)
        seen += look(path)
    for path, button in [("/submit", "Check only"), ("/skills/order_status", "Call it"), ("", "Search")]:
        page.goto(f"{world.url}/console{path}")
        for control in page.locator("main :is(textarea, input[type=text], input[type=search])").all():
            control.fill(marked("typed"))
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        look(path)
        assert page.locator("main :is(textarea, input[type=search])").first.input_value() == marked("typed")

    assert [field for field in SHOWN.split() if not re.search(rf"{field}\\?\"'></textarea>", seen)] == []
    assert alerts == []
    assert [url for url in requests if not url.startswith(f"{world.url}/console")] == []


def test_no_role_is_led_to_a_page_that_it_may_not_open(world, console):
    for person in (world.author, world.reviewer, world.ops, world.approver):
        refused = {
            path: page.status_code for path, page in console(world, person).crawl() if not page.is_success
        }
        assert refused == {}, person.name


def test_a_new_registry_says_what_to_do_next(start, console):
    world = start()
    pages = dict(console(world, world.admin).crawl())
    assert all(page.is_success for page in pages.values())
    assert "skill-registry register PATH" in text_of(pages["/console"])
    for name in (
        "review",
        "approvals",
        "secrets",
        "statistics",
        "calls",
        "cases",
        "map",
        "proposals",
        "dormant",
    ):
        assert 'class="empty"' in pages[f"/console/{name}"].text, name
