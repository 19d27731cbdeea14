"""The peer: typed FastMCP tools that proxy to the executor, through aiohttp as the registry does."""

import gc
import sys
from functools import cache

import aiohttp
import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from pydantic import BaseModel

port, count, executor, token, description = sys.argv[1:]
session = cache(aiohttp.ClientSession)


class Order(BaseModel):
    status: str
    total: float


async def order_status(order_id: str, limit: int = 5) -> Order:
    async with session().post(executor, json={"order_id": order_id, "limit": limit}) as reply:
        return Order.model_validate_json(await reply.read())


server = FastMCP("peer", auth=StaticTokenVerifier({token: {"client_id": "agent", "scopes": []}}))
for number in range(int(count)):
    server.tool(order_status, name=f"order_{number}", description=description)
app = server.http_app(stateless_http=True, json_response=True)
# The registry tunes its garbage collector too.
gc.freeze()
gc.set_threshold(20_000, 20, 100)
uvicorn.run(app, port=int(port), loop="uvloop", http="httptools", log_level="error", timeout_keep_alive=75)
