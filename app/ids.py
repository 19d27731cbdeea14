"""Identifiers that sort by the time they were made."""

import os


def new_id(at: float) -> str:
    """32 hex digits: microseconds since 1970, then 72 random bits."""
    return f"{int(at * 1e6):014x}{os.urandom(9).hex()}"


def first_id_at(at: float) -> str:
    """Sorts before every id made at or after that time."""
    return f"{max(0, int(at * 1e6)):014x}"
