from tests.support.executor import Reply
from tests.support.world import ok, refusal


def call(world, body, content_type="text/plain", skill="order_status"):
    world.executor.on(f"/{skill}", Reply(body.encode(), headers={"Content-Type": content_type}))
    return world.agent.invoke(skill)


def test_text_stays_text_unless_it_is_an_object_or_an_array(world):
    world.publish()
    for text in ("1.10", "true", "null", "007", '"x"', "12\n", "[draft] hello"):
        for content_type in ("text/plain", "text/csv; charset=utf-8"):
            assert ok(call(world, text, content_type))["data"] == text
    assert ok(call(world, '{"a": 1}', "text/html"))["data"] == {"a": 1}
    assert ok(call(world, "[1]"))["data"] == [1]
    assert ok(call(world, "1.10", "Application/Problem+JSON; charset=utf-8"))["data"] == 1.1


def test_the_output_schema_settles_what_could_be_either(world):
    world.publish("price", output={"type": "number"})
    world.publish("label", output={"type": "string"})
    assert ok(call(world, "1.10\n", skill="price"))["data"] == 1.1
    assert refusal(call(world, "007", skill="price")) == (502, "invalid_output")
    for text in ("1.10", '{"a": 1}'):
        assert ok(call(world, text, skill="label"))["data"] == text
    assert refusal(call(world, "1.10", "application/json", skill="label")) == (502, "invalid_output")
