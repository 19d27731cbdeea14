id: product_search
version: 1.0.0
name: Find products
domain: stock
permission_level: read
description: Use when a customer describes what they are looking for, to find product codes and prices.
when_to_use:
  - The customer asks what the shop sells, or what something costs.
when_not_to_use:
  - The customer asks about something that they have already ordered. Use order_status.
fallback: If nothing is found, ask the customer for another word for it.
parameters:
  type: object
  properties:
    query: {type: string, minLength: 1, description: "A word or two for the product, such as kettle."}
  required: [query]
output:
  type: object
  properties:
    products:
      type: array
      items:
        type: object
        properties:
          sku: {type: string}
          name: {type: string}
          price_cents: {type: integer}
        required: [sku, name, price_cents]
  required: [products]
examples:
  - input: Do you sell kettles?
    output: {query: kettle}
  - input: What does your green tea cost?
    output: {query: green tea}
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /stock/search, timeout_seconds: 5}
changelog: First release.
