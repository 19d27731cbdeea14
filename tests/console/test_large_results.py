"""A large result in Try it."""

import re

from tests.invoke.test_content import publish_http
from tests.invoke.test_large_results import ROWS
from tests.support.console import text_of
from tests.support.executor import Reply


def test_try_it_shows_the_excerpt_and_links_to_the_pages(world, console):
    publish_http(world, Reply(ROWS))
    world.grant(world.author.name, {"skills": "fetch"})
    session = console(world, world.author)
    tried = session.send_form("/skills/fetch/versions/1.0.0/try")
    assert "4000 items like" in text_of(tried)
    link = re.search(r'href="(/console/results/\w+)"', tried.text)[1]
    assert "Page 2 of " in text_of(session.get(world.url + link, params={"page": 2}))
    assert "[7,1007,2007,3007]" in text_of(session.get(world.url + link, params={"select": "rows[?open].id"}))
    assert "No result is kept for you" in text_of(console(world, world.ops).get(world.url + link))
