"""Why an executor failed, on the call's page."""

from tests.invoke.test_content import publish_http
from tests.support.console import text_of
from tests.support.executor import Reply
from tests.support.world import ok


def test_the_owner_sees_the_executors_words_as_text(world, console):
    publish_http(world, Reply(b"<b>KeyError</b> with password=hunter22", 500))
    id = ok(world.agent.invoke("fetch"), 502)["invocation_id"]
    page = console(world, world.author).get("/console/trace", params={"id": id})
    assert "<b>KeyError</b> with password=[masked]" in text_of(page)
