"""Finds workflows that agents repeat, and drafts a composite for each."""
