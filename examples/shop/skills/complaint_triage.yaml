# A hybrid skill: code fetches the facts, a model reads the complaint, and code checks what the model said.
id: complaint_triage
version: 1.0.0
name: Triage a complaint
domain: after-sales
permission_level: read
description: Use when a customer complains about a purchase, to decide what to offer them. It changes nothing.
when_not_to_use:
  - The refund is already agreed. Use refund_create.
fallback: Pass the complaint to a person.
parameters:
  type: object
  properties:
    order_id: {type: string, description: "The order's number, such as A1002."}
    message: {type: string, maxLength: 4000, description: The complaint in the customer's own words.}
  required: [order_id, message]
output:
  type: object
  properties:
    action: {enum: [offer_refund, pass_to_a_person]}
    why: {type: string}
  required: [action, why]
examples:
  - input: I have a complaint. The kettle in A1002 came with a cracked lid.
    output: {order_id: A1002, message: The kettle came with a cracked lid.}
executor:
  type: composite
  timeout_seconds: 60
  steps:
    - id: order
      skill: order_status
      version: ^1.0.0
      arguments: {order_id: input.order_id}
    - id: reading
      skill: complaint_classify
      version: ^1.0.0
      arguments: {message: input.message}
    - id: verdict
      skill: complaint_verify
      version: ^1.0.0
      arguments:
        message: input.message
        cause: steps.reading.cause
        quote: steps.reading.quote
        status: steps.order.status
  result: steps.verdict
changelog: First release.
