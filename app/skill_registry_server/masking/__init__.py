"""Takes secrets out of what is recorded, logged or shown."""
