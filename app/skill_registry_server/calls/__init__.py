"""The call log: records, their batched writer, and the usage counts and totals derived from them."""
