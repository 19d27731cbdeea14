"""Principals, tokens, grants, secrets and services."""
