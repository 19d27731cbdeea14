"""Bounds the work of one comparison. It counts steps, not time, so that every machine gives one verdict."""


class Unprovable(Exception):
    """The comparison cannot go on. Its argument says why, as a clause about the schema."""


class Budget:
    """Unions and references can multiply the work past any size of document."""

    def __init__(self, units: int = 2_000_000) -> None:
        self._units = units

    def spend(self, units: int) -> None:
        self._units -= units
        if self._units < 0:
            raise Unprovable("it has too many combinations to compare")
