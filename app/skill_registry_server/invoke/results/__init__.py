"""What a caller can read after a call: stored data, the pages of a large result, and resource links."""
