"""Trying, publishing, rolling back, deprecating, retiring and disabling, and whom each would affect."""
