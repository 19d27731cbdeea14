"""Signing in with a token, a one-time link or the company's provider, and signing out."""

import re

from starlette.responses import Response

from skill_registry_server.access import sessions
from skill_registry_server.access.principal import PEOPLE, Principal
from skill_registry_server.console.context import PageContext
from skill_registry_server.console.cookies import FLOW, SESSION
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.core.errors import NotFound, Unauthenticated
from skill_registry_server.web.site import site_url

pages = Pages(public=True)
_FLOW_SECONDS = 600
_is_console_page = re.compile(r"/console(/[!-~]{0,1500})?(\?[!-~]{0,1500})?").fullmatch


def _destination(wanted: str) -> str:
    return wanted if _is_console_page(wanted) and not re.search(r"\\|(\.|%2e){2}", wanted, re.I) else url()


async def _enter(visit: PageContext, holder: Principal, wanted: str = "") -> Response:
    """The cookie always gets a new secret, so one that was planted before sign-in is worth nothing."""
    registry = visit.registry
    registry.require_fresh()
    principal = registry.catalog.directory.current(holder)
    principal.require(*PEOPLE)
    await sessions.end_session(registry.db, visit.cookies.get(SESSION) or "")
    secret = await sessions.start_session(registry.db, principal)
    visit.cookies.set(SESSION, secret, int(sessions.SESSION_LIFETIME.total_seconds()))
    return visit.redirect(_destination(wanted))


@pages.get("/sign-in")
async def sign_in(visit: PageContext, secret: str = "") -> Response:
    return await visit.page("sign_in", has_provider=bool(visit.registry.settings.oidc_issuer), link=None)


@pages.post("/sign-in", back=sign_in)
async def with_token(visit: PageContext) -> Response:
    principal = visit.registry.catalog.directory.authenticate(visit.form.get("token").strip())
    return await _enter(visit, principal, visit.form.get("next"))


@pages.post("/sign-in/link/{secret}", back=sign_in)
async def with_link(visit: PageContext, secret: str) -> Response:
    return await _enter(visit, await sessions.use_link(visit.registry.db, secret))


@pages.get("/sign-in/link/{secret}", back=sign_in)
async def open_link(visit: PageContext, secret: str) -> Response:
    # Another site could otherwise sign a visitor in as someone else, unnoticed.
    if visit.is_from_elsewhere or visit.request.method == "HEAD":
        return await visit.page("sign_in", has_provider=False, link=secret)
    return await with_link(visit, secret)


@pages.get("/sign-in/company", back=sign_in)
async def leave_for_provider(visit: PageContext) -> Response:
    if not visit.registry.settings.oidc_issuer:
        raise NotFound("Company sign-in is not set up.")
    from skill_registry_server.access.oidc.provider import AuthorizationFlow

    callback = site_url(visit.request) + url("sign-in", "callback")
    flow = AuthorizationFlow(sessions.new_secret(), sessions.new_secret(), sessions.new_secret(), callback)
    visit.cookies.seal(FLOW, [flow, _destination(visit.query.get("next"))], _FLOW_SECONDS)
    return visit.redirect(await visit.registry.sso.provider.authorization_url(flow))


@pages.get("/sign-in/callback", back=sign_in)
async def return_from_provider(visit: PageContext) -> Response:
    from skill_registry_server.access.oidc.provider import AuthorizationFlow

    kept = visit.cookies.take(FLOW)
    if not kept or (flow := AuthorizationFlow(*kept[0])).state != visit.query.get("state"):
        raise Unauthenticated("That sign-in was not started in this browser, or took too long. Start again.")
    if error := visit.query.get("error"):
        raise Unauthenticated(f"The provider refused: {visit.query.get('error_description', error)[:300]}")
    company = visit.registry.sso
    claims = await company.provider.redeem(flow, visit.query.get("code"))
    return await _enter(visit, await company.principal_for(claims), kept[1])


@pages.post("/sign-out")
async def sign_out(visit: PageContext) -> Response:
    await sessions.end_session(visit.registry.db, visit.cookies.get(SESSION) or "")
    visit.cookies.remove(SESSION)
    return visit.done(url("sign-in"), "You have signed out.")
