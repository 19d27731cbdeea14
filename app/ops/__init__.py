"""Running the registry: the audit log, approvals, breakers, probes, webhooks, and what search decided."""
