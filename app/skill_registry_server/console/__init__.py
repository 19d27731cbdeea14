"""The console: a door that renders the operations as HTML. It holds no rules."""
