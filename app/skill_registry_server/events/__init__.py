"""The audit log, and the webhooks that deliver its events."""
