"""Canary releases: widening and aborting them, and rolling a bad one back automatically."""
