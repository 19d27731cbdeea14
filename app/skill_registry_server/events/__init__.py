"""The audit log, and webhooks."""
