"""Finds skills on disk and in archives, and packs them. The server opens uploads with the same code."""
