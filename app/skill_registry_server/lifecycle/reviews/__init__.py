"""From draft to approved, and what a reviewer is shown."""
