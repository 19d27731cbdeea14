import pytest

from tests.support.console import text_of
from tests.support.world import ok


@pytest.fixture
def world(start, provider):
    return start(**provider.settings)


def callback_for(session, subject="subject-1"):
    """Goes to the provider and signs in there, and returns the address that it sends the browser back to."""
    form = session.get("/console/sign-in/company")
    return session.post(form.url, data={"sub": subject}, follow_redirects=False).headers["location"]


def test_the_way_back_is_for_the_browser_that_left(world, console):
    mine, other = console(world), console(world)
    callback = callback_for(mine)
    assert other.get(callback).status_code == 401
    callback_for(other, "subject-2")
    assert other.get(callback).status_code == 401
    assert not other.is_signed_in
    assert mine.get(callback).url.path == "/console"


def test_a_code_from_another_flow_fails_pkce(world, console):
    mine, other = console(world), console(world)
    code, state = callback_for(mine).partition("&")[0], callback_for(other).partition("&")[2]
    assert "invalid_grant" in text_of(other.get(f"{code}&{state}"))
    assert not other.is_signed_in


@pytest.mark.parametrize(
    "claims",
    [
        {"nonce": "another"},
        {"aud": "another"},
        {"aud": ["another", "skill-registry"]},
        {"azp": "another"},
        {"groups": ["sales"]},
    ],
)
def test_an_id_token_that_does_not_fit_is_refused(world, console, provider, claims):
    provider.people["subject-1"] = claims
    session = console(world)
    assert session.get(callback_for(session)).status_code in (401, 403)
    assert not session.is_signed_in


def test_a_namesake_is_told_how_to_be_linked_and_then_cannot_review_their_own(world, console, provider):
    token_holder = world.principal("engineer", ["author", "reviewer"], ["shop"])
    record = world.register(by=token_holder)
    session, admin = console(world), console(world, world.admin)
    assert "quote your subject: subject-1" in text_of(session.get(callback_for(session)))

    assert admin.send_form("/principals/engineer/identities", subject="subject-1").is_success
    assert session.get(callback_for(session)).url.path == "/console"
    review = {"decision": "approve", "source_hash": record["source_hash"]}
    assert session.send_form("/review/order_status/1.0.0/decide", **review).status_code == 403
    assert ok(world.admin.get("/v1/skills/order_status"))["status"] == "in_review"

    assert admin.send_form("/principals/engineer/identities/unlink", subject="subject-1").is_success
    assert not session.is_signed_in


def test_a_provider_that_is_down_leaves_tokens_working(world, console, provider):
    provider.server.on("/.well-known/openid-configuration", b"down for repairs")
    page = console(world).get("/console/sign-in/company")
    assert (page.status_code, "provider cannot be used" in page.text) == (503, True)
    assert console(world, world.ops).is_signed_in
