"""What the library learns from its traffic."""
