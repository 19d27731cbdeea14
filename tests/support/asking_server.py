"""A server on the official SDK whose tools report progress, wait, ping and ask for input."""

import asyncio
import threading

import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel


class Name(BaseModel):
    name: str


def elicitation(message="What is your name?"):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def input_required(requests, state=None):
    return types.InputRequiredResult.model_validate({"inputRequests": requests, "requestState": state})


class AskingServer(MCPServer):
    def __init__(self):
        super().__init__("Asking")
        self.log, self.released = [], threading.Event()
        for tool in (self.count, self.wait, self.greet, self.pinged):
            self.add_tool(tool)

    async def count(self, ctx: Context) -> str:
        for done in (0, 50, 50, 100):
            await ctx.report_progress(done, 100, f"at {done}")
        return "counted"

    async def wait(self) -> str:
        self.log.append("started")
        try:
            while not self.released.is_set():
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            self.log.append("cancelled")
            raise
        return "released"

    async def greet(self, ctx: Context, greeting: str = "Hello") -> str | types.InputRequiredResult:
        """Asks for two names, one after the other."""
        if ctx.protocol_version != "2026-07-28":
            names = [(await ctx.elicit(which, Name)).data.name for which in ("first", "last")]
        else:
            names = (ctx.request_state or "").split()
            names += [answer.content["name"] for answer in (ctx.input_responses or {}).values()]
            if len(names) < 2:
                which = "last" if names else "first"
                return input_required({which: elicitation(which)}, " ".join(names) or None)
        self.log.append("greeted")
        return " ".join([greeting, *names])

    async def pinged(self, ctx: Context) -> str:
        """Pings on the session's own stream."""
        await ctx.session.send_ping()
        return "pong"
