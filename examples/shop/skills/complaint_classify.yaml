id: complaint_classify
version: 1.0.0
name: Classify a complaint
domain: after-sales
permission_level: read
description: Use to label a customer's complaint with its cause, quoting the words that show it.
when_not_to_use:
  - A decision on the complaint is wanted. Use complaint_triage.
parameters:
  type: object
  properties:
    message: {type: string, maxLength: 4000, description: The complaint in the customer's own words.}
  required: [message]
output:
  type: object
  properties:
    cause: {enum: [damaged, wrong_item, late, other]}
    quote: {type: string, minLength: 1}
  required: [cause, quote]
executor:
  type: prompt
  temperature: 0
  template: |
    A customer wrote to a shop: {{ message }}
    Give the cause of the complaint, and as `quote` the few words of theirs that show it, copied exactly.
changelog: First release.
