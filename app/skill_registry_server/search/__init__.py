"""Finds the right skill for a request. search.py is the entry point, and engine/ does the ranking."""
