"""Taking in a version, from a manifest or an archive, and what it must meet."""
