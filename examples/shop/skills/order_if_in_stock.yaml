id: order_if_in_stock
version: 1.0.0
name: Check stock, then order
domain: orders
permission_level: write
requires_approval: false
description: Use when a customer wants to buy a product provided that it is in stock. Checks first, and orders only if there is enough.
when_to_use:
  - The customer asks to order a product if it is available.
when_not_to_use:
  - The customer only asks whether a product is available. Use stock_check.
fallback: If the product is unclear, find it with product_search and confirm it with the customer.
parameters:
  type: object
  properties:
    sku:
      type: string
      pattern: "^[A-Z]{3}-[0-9]{2}$"
      description: The code of the product to buy, such as MUG-01.
    quantity: {type: integer, minimum: 1, maximum: 20, default: 1, description: How many to buy.}
  required: [sku]
output:
  type: object
  properties:
    ordered: {type: boolean}
    available: {type: integer, description: How many there were before the order.}
    order_id: {type: [string, "null"]}
  required: [ordered, available, order_id]
examples:
  - input: If you have three KET-01, I'll buy them.
    output: {sku: KET-01, quantity: 3}
executor:
  type: composite
  timeout_seconds: 10
  steps:
    - id: stock
      skill: stock_check
      version: ^1.0.0
      arguments: {sku: input.sku, quantity: input.quantity}
      on_failure: retry
    - id: order
      skill: order_create
      version: ^1.0.0
      when: steps.stock.in_stock
      arguments: {sku: input.sku, quantity: input.quantity}
  result: "{ordered: steps.order != `null`, available: steps.stock.available, order_id: steps.order.order_id}"
changelog: First release.
