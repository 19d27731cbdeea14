"""Registering a version from a manifest or an archive, and the checks that it must pass."""
