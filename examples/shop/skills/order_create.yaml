id: order_create
version: 1.0.0
name: Place an order
domain: orders
permission_level: write
# An order can be cancelled until it ships, so no person has to approve each one.
requires_approval: false
description: Use when a customer has decided to buy a product, and has said how many.
when_to_use:
  - The customer asks to buy or order a specific product.
when_not_to_use:
  - The customer is only asking about price or availability. Use stock_check.
fallback: If the product is unclear, find it with product_search and confirm it with the customer.
parameters:
  type: object
  properties:
    sku:
      type: string
      pattern: "^[A-Z]{3}-[0-9]{2}$"
      description: The product code, such as MUG-01, from product_search or the customer.
    quantity: {type: integer, minimum: 1, maximum: 20, default: 1, description: How many to buy.}
  required: [sku]
output:
  type: object
  properties:
    order_id: {type: string}
    total_cents: {type: integer}
    status: {const: placed}
  required: [order_id, total_cents, status]
examples:
  - input: I'll take two of the MUG-01.
    output: {sku: MUG-01, quantity: 2}
  - input: Please order the TEA-01 for me.
    output: {sku: TEA-01}
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /orders/create, timeout_seconds: 5}
changelog: First release.
