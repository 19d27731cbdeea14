"""The pages' handlers. Each module exposes `pages`, and is discovered automatically."""
