"""The shop's own logic. It lives in memory, and starts afresh with each run."""

from dataclasses import asdict, dataclass
from typing import Any

Json = dict[str, Any]


class Refusal(Exception):
    """Something that the shop will not do. The message reaches the model."""


@dataclass
class Product:
    sku: str
    name: str
    price_cents: int
    available: int


@dataclass
class Order:
    order_id: str
    sku: str
    quantity: int
    total_cents: int
    status: str


class Store:
    """The registry has checked the arguments and filled in their defaults, so nothing here does."""

    def __init__(self) -> None:
        products = [
            Product("MUG-01", "Stoneware mug", 1200, 40),
            Product("KET-01", "Steel kettle", 4500, 3),
            Product("TEA-01", "Green tea", 800, 120),
            Product("POT-01", "Glass teapot", 2900, 0),
        ]
        orders = [
            Order("A1001", "MUG-01", 2, 2400, "shipped"),
            Order("A1002", "KET-01", 1, 4500, "delivered"),
            Order("A1003", "TEA-01", 3, 2400, "placed"),
        ]
        self.products = {product.sku: product for product in products}
        self.orders = {order.order_id: order for order in orders}

    def search(self, query: str) -> Json:
        words = [word.removesuffix("s") for word in query.lower().split()]
        found = [each for each in self.products.values() if any(word in each.name.lower() for word in words)]
        return {"products": [asdict(product) for product in found]}

    def check_stock(self, sku: str, quantity: int) -> Json:
        available = self._product(sku).available
        return {"sku": sku, "available": available, "in_stock": available >= quantity}

    def order_status(self, order_id: str) -> Json:
        return asdict(self._order(order_id))

    def place_order(self, sku: str, quantity: int) -> Json:
        product = self._product(sku)
        if product.available < quantity:
            raise Refusal(f"Only {product.available} of {sku} are in stock.")
        product.available -= quantity
        order = Order(f"A{1001 + len(self.orders)}", sku, quantity, quantity * product.price_cents, "placed")
        self.orders[order.order_id] = order
        return asdict(order)

    def cancel_order(self, order_id: str) -> Json:
        order = self._move(order_id, "placed", "cancelled")
        self.products[order.sku].available += order.quantity
        return asdict(order)

    def refund(self, order_id: str, reason: str) -> Json:
        order = self._move(order_id, "delivered", "refunded")
        return {"order_id": order_id, "reason": reason, "refunded_cents": order.total_cents}

    def verify_complaint(self, message: str, cause: str, quote: str, status: str) -> Json:
        if quote.casefold() not in message.casefold():
            return {"action": "pass_to_a_person", "why": "The evidence is not in the customer's message."}
        if cause in ("damaged", "wrong_item") and status == "delivered":
            return {"action": "offer_refund", "why": f"The order was delivered, and the cause is {cause}."}
        return {"action": "pass_to_a_person", "why": f"No rule covers the cause {cause} on a {status} order."}

    def _move(self, order_id: str, before: str, after: str) -> Order:
        order = self._order(order_id)
        if order.status != before:
            raise Refusal(f"Order {order_id} is {order.status}. Only a {before} order can be {after}.")
        order.status = after
        return order

    def _product(self, sku: str) -> Product:
        if sku not in self.products:
            raise Refusal(f"There is no product {sku}.")
        return self.products[sku]

    def _order(self, order_id: str) -> Order:
        if order_id not in self.orders:
            raise Refusal(f"There is no order {order_id}.")
        return self.orders[order_id]
