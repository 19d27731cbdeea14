"""The Skill Registry server."""
