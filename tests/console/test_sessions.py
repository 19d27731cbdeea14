import httpx
import pytest

from tests.support.console import text_of
from tests.support.servers import ServerProcess
from tests.support.world import ok


def link_of(client):
    return ok(client.post("/v1/me/sign-in-links"), 201)["url"]


def test_signed_out_leads_to_a_form_under_a_strict_policy(world, console):
    page = console(world).get("/console/audit?type=skill")
    assert page.url.path == "/console/sign-in"
    assert page.url.params["next"] == "/console/audit?type=skill"
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe-" not in policy


def test_the_cookie_is_new_protected_and_not_the_token(start, console):
    world = start()
    session = console(world)
    assert session.csrf
    before = session.cookies["skr_session"]
    header = session.send_form("/sign-in", token=world.ops.token).history[0].headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(header.split("; "))
    assert before not in header
    assert world.client(token=session.cookies["skr_session"]).get("/v1/me").status_code == 401

    behind_tls = start(public_url="https://skills.example.com")
    assert "Secure" in console(behind_tls).get("/console/sign-in").headers["set-cookie"]


def test_a_wrong_token_or_an_agents_is_refused(world, console):
    session = console(world)
    page = session.send_form("/sign-in", token="skr_wrong")
    assert (page.status_code, "skr_wrong" in page.text) == (401, False)
    assert session.send_form("/sign-in", token=world.agent.token).status_code == 403
    assert not session.is_signed_in


@pytest.mark.parametrize("ending", ["sign-out", "principal", "token", "time"])
def test_a_session_holds_on_every_replica_until_it_ends(start, console, ending):
    world, replica = start(), start()
    session, copy = console(world, world.ops), console(replica)
    copy.cookies.update(session.cookies)
    assert copy.is_signed_in

    if ending == "sign-out":
        session.send_form("/sign-out")
    elif ending == "principal":
        ok(world.admin.delete("/v1/principals/ops"))
    elif ending == "token":
        [token] = ok(world.ops.get("/v1/principals/ops/tokens"))["items"]
        ok(world.ops.delete(f"/v1/principals/ops/tokens/{token['id']}"))
    else:
        replica.server.clock.advance(12 * 3600)
    assert not copy.is_signed_in


def test_a_form_needs_its_own_sessions_token_and_site(world, console):
    world.publish()
    session, other = console(world, world.ops), console(world, world.author)
    path, reason = "/console/operations/order_status/1.0.0/disable", {"reason": "Broken."}
    for fields, site in [({}, "none"), ({"csrf": other.csrf}, "none"), ({"csrf": session.csrf}, "same-site")]:
        assert session.post(path, data=reason | fields, headers={"Sec-Fetch-Site": site}).status_code == 403
    assert session.get(path, params=reason).status_code == 200
    assert console(world).post("/console/sign-in", data={"token": world.ops.token}).status_code == 403
    assert "order_status" in world.agent.listed()

    assert session.post(path, data=reason | {"csrf": session.csrf}).status_code == 200
    assert world.agent.listed() == {}


def test_sign_in_returns_only_to_the_console(world, console):
    for wanted in (
        "//localhost/console",
        "/console/../healthz",
        "/console/%2e%2E/healthz",
        "/console\n",
        "/consoles",
    ):
        assert console(world).send_form("/sign-in", token=world.ops.token, next=wanted).url.path == "/console"


def test_a_link_works_once_and_briefly(world, console):
    first, second, link = console(world), console(world), link_of(world.ops)
    second.head(link)
    assert "Continue" in second.get(link, headers={"Sec-Fetch-Site": "cross-site"}).text
    second.cookies.clear()
    second.cookies["skr_session"] = link.rpartition("/")[2]
    assert not second.is_signed_in

    assert first.get(link).url.path == "/console"
    assert "used already" in text_of(second.get(link))
    late = link_of(world.ops)
    world.server.clock.advance(15 * 60)
    assert second.get(late).status_code == 401


def test_serve_prints_a_link(tmp_path):
    server = ServerProcess(tmp_path, options=["--sign-in-link"])
    try:
        [link] = [word for word in server.log.read_text().split() if "/sign-in/link/" in word]
        assert [httpx.get(link, verify=False).status_code for _ in range(2)] == [303, 401]
    finally:
        server.stop()
    assert server.log.read_text().count(link.rpartition("/")[2]) == 1
