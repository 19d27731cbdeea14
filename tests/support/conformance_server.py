"""The tools that the conformance suite's scenarios of progress and input expect, on the official SDK."""

import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer

from tests.support.asking_server import elicitation, input_required

MESSAGE = {"role": "user", "content": {"type": "text", "text": "What is the capital of France?"}}
SAMPLING = {"method": "sampling/createMessage", "params": {"messages": [MESSAGE], "maxTokens": 100}}
ROOTS = {"method": "roots/list", "params": {}}
TEXT = {"type": "string"}
OPTIONS = [{"const": f"value{n}", "title": f"Option {n}"} for n in (1, 2, 3)]
CHOICE = TEXT | {"enum": ["active", "inactive", "pending"]}


def form(**properties):
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": "Fill this in.", "requestedSchema": schema}}


DEFAULTS = form(
    name=TEXT | {"default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status=CHOICE | {"default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    untitledSingle=CHOICE,
    titledSingle=TEXT | {"oneOf": OPTIONS},
    legacyEnum=CHOICE | {"enumNames": ["Active", "Inactive", "Pending"]},
    untitledMulti={"type": "array", "items": CHOICE},
    titledMulti={"type": "array", "items": {"anyOf": OPTIONS}},
)
ROUNDS = {
    "elicitation": [{"user": elicitation()}],
    "sampling": [{"answer": SAMPLING}],
    "elicitation_sep1034_defaults": [{"form": DEFAULTS}],
    "elicitation_sep1330_enums": [{"form": ENUMS}],
    "input_required_result_elicitation": [{"user_name": elicitation()}],
    "input_required_result_sampling": [{"capital_question": SAMPLING}],
    "input_required_result_capabilities": [{"capital_question": SAMPLING}],
    "input_required_result_list_roots": [{"client_roots": ROOTS}],
    "input_required_result_request_state": [{"confirm": elicitation()}],
    "input_required_result_tampered_state": [{"confirm": elicitation()}],
    "input_required_result_multiple_inputs": [{"name": elicitation(), "greeting": SAMPLING, "roots": ROOTS}],
    "input_required_result_multi_round": [{"step1": elicitation()}, {"step2": elicitation()}],
}
"""What each tool asks for in each round."""


def _asking(rounds):
    async def tool(ctx: Context) -> str | types.InputRequiredResult:
        done = int(ctx.request_state or 0)
        if done < len(rounds):
            return input_required(rounds[done], str(done + 1))
        return f"state-ok: {ctx.input_responses}"

    return tool


async def _with_progress(ctx: Context) -> str:
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
    return "Done"


TOOLS = {f"test_{name}": _asking(rounds) for name, rounds in ROUNDS.items()}
TOOLS["test_tool_with_progress"] = _with_progress


def long_call_app():
    server = MCPServer("Conformance")
    for name, tool in TOOLS.items():
        server.add_tool(tool, name)
    return server.streamable_http_app()


def publish_long_calls(world, url):
    for name in TOOLS:
        parameters = {"type": "object", "properties": {"message": TEXT, "prompt": TEXT}}
        world.publish(
            name, executor={"type": "mcp", "url": f"{url}/mcp", "tool": name}, parameters=parameters
        )
