"""A small shop to search."""

import json

from tests.support.world import ok

SHOP = {
    "refund_order": {"description": "Refunds the money paid for an order."},
    "track_parcel": {"description": "Tells where the parcel of an order is.", "domain": "delivery"},
    "check_stock": {"description": "Counts the units of a product in stock. 查询商品库存。"},
}


def publish(world, id, description, version="1.0.0", **fields):
    return world.publish(id, version, description=description, **{"parameters": None, **fields})


def publish_shop(world):
    for id, fields in SHOP.items():
        publish(world, id, **fields)


def search(client, query, **fields):
    return ok(client.post("/v1/search", json={"query": query, **fields}))


def found(client, query, **fields):
    return [result["id"] for result in search(client, query, **fields)["results"]]


def tool_call(name, arguments):
    """What a chat endpoint answers when its model calls a tool."""
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    message = {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    return {"choices": [{"message": message}]}


def in_turn(*replies):
    """An executor's behaviour that gives these replies one after another."""
    waiting = list(replies)
    return lambda _: waiting.pop(0)
