"""Finding the right skill for a request, and guarding that choice."""
