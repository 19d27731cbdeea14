# No parameters and no executor: a skill that an agent reads, rather than calls.
id: return_policy
version: 1.0.0
name: Explain the return policy
domain: after-sales
description: Use when a customer asks what the rules for returns are, or who pays the return postage.
when_to_use:
  - The customer asks whether something could be sent back.
when_not_to_use:
  - The customer asks for the refund of a specific order. Use refund_create.
examples:
  - input: Can I send things back if I don't like them?
  - input: Who pays for return postage?
instructions: |
  - An order can be cancelled for free until it ships.
  - Delivered goods can be refunded in full. A person approves each refund.
  - The shop pays the return postage for damaged or wrong goods, and the customer for unwanted ones.
changelog: First release.
