"""Pure functions that shape records for the templates."""
