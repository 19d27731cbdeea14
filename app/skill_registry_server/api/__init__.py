"""The REST adapter. It translates HTTP, and holds no rules."""
