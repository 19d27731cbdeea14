"""The commands that work over HTTP. Each module exposes `commands`, a Typer, and is discovered automatically."""
