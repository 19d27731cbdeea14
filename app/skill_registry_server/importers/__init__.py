"""Turns descriptions of other systems into manifests."""
