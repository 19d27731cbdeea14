"""The REST door. It translates HTTP, and holds no rules."""
