"""The `http` executor: building a request, reading its reply, and following a 202."""
