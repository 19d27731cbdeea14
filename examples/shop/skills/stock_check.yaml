id: stock_check
version: 1.0.0
name: Check stock
domain: stock
permission_level: read
description: Use when a customer asks whether a known product is in stock, or how many are left.
when_to_use:
  - The customer gives a product code and asks whether it is available.
when_not_to_use:
  - The customer describes a product without its code. Use product_search.
fallback: Without a product code, find it with product_search.
parameters:
  type: object
  properties:
    sku:
      type: string
      pattern: "^[A-Z]{3}-[0-9]{2}$"
      description: The code of the product to check, such as MUG-01.
    quantity: {type: integer, minimum: 1, default: 1, description: How many the customer wants.}
  required: [sku]
output:
  type: object
  properties:
    sku: {type: string}
    available: {type: integer, minimum: 0}
    in_stock: {type: boolean, description: Whether the quantity wanted is available.}
  required: [sku, available, in_stock]
examples:
  - input: Do you still have the KET-01?
    output: {sku: KET-01}
  - input: Are there ten MUG-01 left?
    output: {sku: MUG-01, quantity: 10}
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /stock/check, timeout_seconds: 5}
health: {arguments: {sku: MUG-01}}
changelog: First release.
