id: refund_create
version: 1.0.0
name: Refund an order
domain: after-sales
# A write needs approval of each call unless it says otherwise: an approver sees every refund first.
permission_level: write
description: Use when a customer wants their money back for goods that have been delivered.
when_to_use:
  - The customer says that the goods arrived damaged, wrong or unwanted, and asks for a refund.
when_not_to_use:
  - The order has not shipped. Use order_cancel.
fallback: Tell the customer that a person will look at the refund. Never promise it.
parameters:
  type: object
  properties:
    order_id:
      type: string
      pattern: "^A[0-9]{4,}$"
      description: The number of the order to refund, such as A1002.
    reason:
      type: string
      enum: [damaged, wrong_item, unwanted]
      description: The customer's reason.
  required: [order_id, reason]
output:
  type: object
  properties:
    order_id: {type: string}
    refunded_cents: {type: integer}
  required: [order_id, refunded_cents]
examples:
  - input: The kettle in A1002 came with a cracked lid. I want my money back.
    output: {order_id: A1002, reason: damaged}
  - input: You sent me the wrong thing in A1002, please refund it.
    output: {order_id: A1002, reason: wrong_item}
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /after-sales/refund, timeout_seconds: 5}
changelog: First release.
