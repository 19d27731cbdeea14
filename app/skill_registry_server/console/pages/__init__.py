"""Each module exposes `pages`, and is found by itself."""
