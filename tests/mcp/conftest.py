from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["2026-07-28", "legacy"])
def connect(request, world):
    """Opens the official client, once on the current revision and once with the older handshake."""
    mode = "legacy" if request.param == "legacy" else "auto"

    @asynccontextmanager
    async def connect(agent=None, query="", headers=None, **options):
        headers = {"Authorization": f"Bearer {(agent or world.agent).token}", **(headers or {})}
        async with httpx2.AsyncClient(headers=headers, timeout=30, verify=False) as http:
            transport = streamable_http_client(f"{world.url}/mcp{query}", http_client=http)
            async with Client(transport, mode=mode, **options) as client:
                assert (client.protocol_version == "2026-07-28") == (mode != "legacy")
                yield client

    return connect
