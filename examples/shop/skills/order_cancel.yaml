id: order_cancel
version: 1.0.0
name: Cancel an order
domain: orders
permission_level: write
requires_approval: false
description: Use when a customer no longer wants an order that has not shipped yet.
when_to_use:
  - The customer asks to cancel or stop an order.
when_not_to_use:
  - The goods have arrived, and the customer wants their money back. Use refund_create.
fallback: If the order has shipped, say that it can be refunded once it arrives.
parameters:
  type: object
  properties:
    order_id:
      type: string
      pattern: "^A[0-9]{4,}$"
      description: The number of the order to cancel, such as A1003.
  required: [order_id]
output:
  type: object
  properties:
    order_id: {type: string}
    status: {const: cancelled}
  required: [order_id, status]
examples:
  - input: I changed my mind, please cancel A1003.
    output: {order_id: A1003}
  - input: Stop order A1004 before it goes out.
    output: {order_id: A1004}
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /orders/cancel, timeout_seconds: 5}
changelog: First release.
