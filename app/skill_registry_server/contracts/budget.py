"""Bounds the work of one comparison. It counts work, not time, so that every machine gives the same result."""


class Unprovable(Exception):
    """The comparison cannot go on. Its argument says why, as a clause about the schema."""


class Budget:
    """A limit on work, which unions and references can multiply far beyond the size of the schemas."""

    def __init__(self, units: int = 2_000_000) -> None:
        self._units = units

    def consume(self, units: int) -> None:
        self._units -= units
        if self._units < 0:
            raise Unprovable("it has too many combinations to compare")
