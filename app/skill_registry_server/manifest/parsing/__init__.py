"""Turns a document into a manifest, or into all of its errors at once."""
