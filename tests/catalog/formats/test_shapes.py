import json

import jsonschema_rs
import pytest
from pydantic import TypeAdapter

from skill_registry_server.catalog.formats import assemble, limit_warning, tool
from skill_registry_server.catalog.formats.description import describe
from skill_registry_server.manifest.model import Manifest

PARAMETERS = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string", "pattern": "^A"},
        "limit": {"type": "integer", "default": 5},
    },
    "required": ["order_id"],
}


def manifest(**fields):
    base = {"id": "get_order", "version": "1.2.0", "description": "Gets an order.", "parameters": PARAMETERS}
    return Manifest(**base | {"permission_level": "read", "requires_approval": False} | fields)


def render(format, manifests):
    return assemble(format, [tool(format, each) for each in manifests])


def through_sdk(format, tools):
    """The tools as the provider's own types keep them: an unknown key is dropped or refused."""
    if format == "gemini":
        from google.genai.types import Tool

        return [Tool.model_validate(each).model_dump(by_alias=True, exclude_none=True) for each in tools]
    if format == "mcp":
        from mcp_types.methods import serialize_server_result

        return serialize_server_result("tools/list", "2025-11-25", {"tools": tools})["tools"]
    if format == "anthropic":
        from anthropic.types import ToolParam as Shape
    elif format == "openai":
        from openai.types.chat import ChatCompletionFunctionToolParam as Shape
    else:
        from openai.types.responses import FunctionToolParam as Shape
    return TypeAdapter(list[Shape]).validate_python(tools, strict=True)


PROVIDERS = ["openai", "openai-responses", "anthropic", "gemini", "mcp"]


@pytest.mark.parametrize("format", PROVIDERS)
def test_each_format_fits_its_providers_types_and_keeps_a_plain_schema(format):
    skills = [manifest(output={"type": "object"}), manifest(id="3d-printing", parameters=None)]
    answer = render(format, skills)
    assert through_sdk(format, answer["tools"]) == answer["tools"]
    assert json.dumps(PARAMETERS) in json.dumps(answer["tools"])


@pytest.mark.parametrize("format", PROVIDERS)
def test_real_tools_fit_their_providers_types(format, shared_data):
    lines = (shared_data / "mcp-tools/servers.jsonl").read_text().splitlines()
    schemas = [each["inputSchema"] for line in lines for each in json.loads(line)["tools"]]
    tools = render(format, [manifest(parameters=each) for each in schemas])["tools"]
    assert len(schemas) == 269
    assert through_sdk(format, tools) == tools
    if format == "anthropic":
        assert all(jsonschema_rs.meta.is_valid(each["input_schema"]) for each in tools)


def test_the_description_holds_what_is_for_the_model_and_nothing_else():
    skill = manifest(
        name="For people",
        notes="For people",
        when_to_use=["the user names an order"],
        when_not_to_use=["退款"],
        examples=[{"input": "Where is A1?", "output": {"order_id": "A1"}}, {"input": "My parcel"}],
        fallback="Ask for the order number.",
    )
    assert describe(skill, "Deprecated: Too slow.").split("\n\n") == [
        "Deprecated: Too slow.",
        "Gets an order.",
        "Use when:\n- the user names an order",
        "Do not use when:\n- 退款",
        'Examples:\n- "Where is A1?" -> {"order_id":"A1"}\n- "My parcel"',
        "Fallback: Ask for the order number.",
    ]
    assert describe(manifest()) == "Gets an order."


@pytest.mark.parametrize(
    ("level", "read_only", "destructive"),
    [("read", True, False), ("write", False, False), ("admin", False, True)],
)
def test_mcp_annotations_follow_the_permission_level(level, read_only, destructive):
    annotations = tool("mcp", manifest(permission_level=level))["annotations"]
    assert (annotations["readOnlyHint"], annotations["destructiveHint"]) == (read_only, destructive)


def test_mcp_promises_only_an_output_that_every_revision_can_carry():
    assert "outputSchema" not in tool("mcp", manifest(output={"type": "array"}))


def test_gemini_gets_a_legal_name_and_no_empty_tool():
    assert tool("gemini", manifest(id="3d-printing", parameters=None))["name"] == "_3d-printing"
    assert render("gemini", [])["tools"] == []


def test_a_prompt_names_each_skill_with_its_arguments():
    prompt = render("prompt", [manifest()])["prompt"]
    assert prompt.startswith("# Skills\n\n## get_order\n\nGets an order.\n\nArguments")
    assert '"required":["order_id"]' in prompt


@pytest.mark.parametrize(("format", "limit"), [("openai", 128), ("mcp", 128), ("gemini", 512)])
def test_a_list_past_the_providers_limit_says_so(format, limit):
    assert limit_warning(format, limit) is None
    warning = limit_warning(format, limit + 1)
    assert f"has {limit + 1} tools" in warning and f"more than {limit}" in warning and "search" in warning
