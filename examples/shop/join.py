"""Adds the shop to a running registry, and serves its executor. It connects as the command line does."""

import asyncio
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from examples.shop.executor import serving
from examples.shop.seed import seed
from skill_registry.address import locate
from skill_registry.connection import Connection


def join(
    address: Annotated[
        str, typer.Option(help="Where the registry finds the shop.")
    ] = "http://127.0.0.1:9000",
    listen: Annotated[str, typer.Option(help="The interface to listen on.")] = "127.0.0.1",
    tokens: Annotated[Path, typer.Option(help="Gets each principal's token.")] = Path(".demo/joined"),
) -> None:
    async def run() -> None:
        async with serving(listen, urlsplit(address).port or 80):
            await asyncio.to_thread(seed, Connection(locate()), address, tokens)
            print(f"The shop is open at {address}. Its tokens are in {tokens}.", flush=True)
            await asyncio.Future()

    asyncio.run(run())


if __name__ == "__main__":
    typer.run(join)
