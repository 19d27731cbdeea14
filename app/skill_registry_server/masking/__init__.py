"""Masks secrets in what is recorded, logged or shown."""
