"""Releasing to a share of the agents, and judging how it goes."""
