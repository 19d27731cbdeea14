"""Tables, the unit of work and its events."""
