id: complaint_verify
version: 1.0.0
name: Verify a classified complaint
domain: after-sales
permission_level: read
description: Use to verify a model's label on a complaint against its quoted evidence and the shop's rules.
when_not_to_use:
  - The complaint has no label yet. Use complaint_triage.
parameters:
  type: object
  properties:
    message: {type: string, description: The complaint in the customer's own words.}
    cause: {enum: [damaged, wrong_item, late, other], description: The label to verify.}
    quote: {type: string, minLength: 1, description: The words given as evidence for the label.}
    status: {type: string, description: The status of the order complained of.}
  required: [message, cause, quote, status]
output:
  type: object
  properties:
    action: {enum: [offer_refund, pass_to_a_person]}
    why: {type: string}
  required: [action, why]
dependencies:
  services: [shop]
executor: {type: http, service: shop, path: /after-sales/verify, timeout_seconds: 5}
changelog: First release.
