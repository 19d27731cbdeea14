"""The web console: an adapter that renders the registry's operations as HTML. It holds no business rules."""
