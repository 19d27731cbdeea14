import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import Console
from tests.support.skipping import missing
from tests.support.world import ok

_PROGRAMS = ["chromium", "chromium-browser", "google-chrome"]
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


# Playwright keeps an event loop running, which must not be left to the tests of other modules.
@pytest.fixture(scope="module")
def chromium(postgres_template):
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        missing("Chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture
def tab(chromium):
    """Opens a tab with cookies of its own, signed in as this client if one is given."""
    complaints = []
    with ExitStack() as at_end:

        def tab(client=None, **options):
            page = at_end.enter_context(closing(chromium.new_context(**options))).new_page()
            page.on(
                "console",
                lambda said: "Content Security Policy" in said.text and complaints.append(said.text),
            )
            if client:
                page.goto(ok(client.post("/v1/me/sign-in-links"), 201)["url"])
            return page

        yield tab
    assert complaints == []


@pytest.fixture
def console():
    """A `Console` on this world, signed in as this client if one is given."""
    with ExitStack() as at_end:

        def console(world, client=None):
            session = Console(world.url)
            at_end.callback(session.close)
            if client:
                assert session.send_form("/sign-in", token=client.token).url.path == "/console"
            return session

        yield console
