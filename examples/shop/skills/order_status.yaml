id: order_status
version: 1.0.0
name: Look up an order
domain: orders
permission_level: read
description: Use when a customer asks where one order stands, what is in it, or what it cost.
when_to_use:
  - The customer gives an order number and asks whether it has shipped or arrived.
  - You need an order's total before a refund.
when_not_to_use:
  - The customer asks whether a product can be bought. Use stock_check.
fallback: Without an order number, ask for it. Never guess one.
parameters:
  type: object
  properties:
    order_id:
      type: string
      pattern: "^A[0-9]{4,}$"
      description: The order number from the customer's message, such as A1001.
  required: [order_id]
output:
  type: object
  properties:
    order_id: {type: string}
    sku: {type: string}
    quantity: {type: integer}
    total_cents: {type: integer}
    status: {enum: [placed, shipped, delivered, cancelled, refunded]}
  required: [order_id, sku, quantity, total_cents, status]
examples:
  - input: Has order A1001 shipped yet?
    output: {order_id: A1001}
  - input: How much did I pay for A1002?
    output: {order_id: A1002}
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /orders/status, timeout_seconds: 5}
changelog: First release.
