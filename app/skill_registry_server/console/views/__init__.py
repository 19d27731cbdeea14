"""Shapes records for the templates. Pure."""
