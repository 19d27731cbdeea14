import json
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from skill_registry import Answer, RegistryError
from skill_registry.agent.lists import compatible_range
from skill_registry.agent.tool_calls import read_tool_call

OK = Answer.from_json(200, {"code": "ok", "data": {"city": "北京"}})
FAILED = Answer.from_json(422, {"code": "invalid_arguments", "message": "No.", "fallback": "Ask."})
FAILURE = {"code": "invalid_arguments", "message": "No.", "retryable": False, "fallback": "Ask."}


def read_both_ways(call):
    plain = read_tool_call(json.loads(call.model_dump_json(by_alias=True, exclude_none=True)))
    read = read_tool_call(call)
    assert (
        (read.name, read.parsed_arguments())
        == (plain.name, plain.parsed_arguments())
        == ("find", {"q": None})
    )
    assert read.result(OK) == plain.result(OK)
    return read


def test_openai_chat():
    from openai.types.chat import ChatCompletionMessageFunctionToolCall, ChatCompletionToolMessageParam

    function = {"name": "find", "arguments": '{"q": null}'}
    call = read_both_ways(ChatCompletionMessageFunctionToolCall(id="c1", type="function", function=function))
    result = TypeAdapter(ChatCompletionToolMessageParam).validate_python(call.result(OK))
    assert result == {"role": "tool", "tool_call_id": "c1", "content": '{"city":"北京"}'}


def test_openai_responses():
    from openai.types.responses import ResponseFunctionToolCall
    from openai.types.responses.response_input_param import FunctionCallOutput

    sent = ResponseFunctionToolCall(
        type="function_call", id="x", call_id="c1", name="find", arguments='{"q":null}'
    )
    result = TypeAdapter(FunctionCallOutput).validate_python(read_both_ways(sent).result(FAILED))
    assert (result["call_id"], json.loads(result["output"])) == ("c1", FAILURE)


def test_anthropic():
    from anthropic.types import ToolResultBlockParam, ToolUseBlock

    call = read_both_ways(ToolUseBlock(type="tool_use", id="c1", name="find", input={"q": None}))
    result = TypeAdapter(ToolResultBlockParam).validate_python(call.result(FAILED))
    assert (result["tool_use_id"], result["is_error"], json.loads(result["content"])) == ("c1", True, FAILURE)


def test_gemini():
    from google.genai.types import FunctionCall, Part

    function = FunctionCall(id="c1", name="find", args={"q": None})
    for call in map(read_both_ways, (function, Part(function_call=function))):
        response = Part.model_validate(call.result(OK)).function_response
        assert (response.id, response.name, response.response) == ("c1", "find", {"output": {"city": "北京"}})
        assert call.result(FAILED)["functionResponse"]["response"] == {"error": FAILURE}


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '{"a": NaN}', '{"a": "\\ud800"}'])
def test_arguments_that_no_request_can_carry_are_refused(arguments):
    with pytest.raises(ValueError):
        read_tool_call({"id": "c", "function": {"name": "find", "arguments": arguments}}).parsed_arguments()


def test_something_else_is_not_taken_for_a_call_without_arguments():
    with pytest.raises(RegistryError, match="not a tool call"):
        read_tool_call({"name": "find", "input": {"q": 1}})


@pytest.mark.parametrize(
    ("version", "range_"), [("2.3.1", "2.x"), ("0.4.2+a-b", "0.4.x"), ("2.0.0-rc.1", "^2.0.0-rc.1")]
)
def test_the_range_that_a_listed_version_is_called_with(version, range_):
    assert compatible_range(version) == range_


def test_the_package_is_cheap_to_import_and_its_client_needs_no_server():
    script = (
        "import sys, skill_registry; assert 'httpx' not in sys.modules; skill_registry.AsyncClient;"
        "assert not {'skill_registry_server', 'pydantic', 'msgspec', 'typer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
