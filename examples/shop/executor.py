"""The shop's executor. An executor is any HTTP server that takes arguments as JSON and answers in JSON."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from examples.shop.store import Json, Refusal, Store


def operations(store: Store) -> dict[str, Callable[..., Json]]:
    """What each manifest's `executor.path` leads to."""
    return {
        "/orders/status": store.order_status,
        "/orders/create": store.place_order,
        "/orders/cancel": store.cancel_order,
        "/stock/check": store.check_stock,
        "/stock/search": store.search,
        "/after-sales/refund": store.refund,
        "/after-sales/verify": store.verify_complaint,
    }


@asynccontextmanager
async def serving(host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[int]:
    """Serves a fresh shop, and gives the port that it listens on."""
    by_path = operations(Store())

    async def execute(request: web.Request) -> web.Response:
        try:
            return web.json_response(by_path[request.path](**await request.json()))
        except Refusal as refusal:
            # A 4xx reaches the agent as `executor_rejected`, and does not count toward the breaker.
            return web.json_response({"message": str(refusal)}, status=409)

    application = web.Application()
    application.add_routes(web.post(path, execute) for path in by_path)
    runner = web.AppRunner(application)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
