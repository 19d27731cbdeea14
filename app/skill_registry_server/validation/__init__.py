"""JSON Schema: which schemas may be registered, and validating and coercing values. No I/O."""
