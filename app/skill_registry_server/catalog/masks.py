"""Sets of row numbers as the bits of an integer, so that one operation combines thousands."""

from collections.abc import Iterable, Iterator
from itertools import compress, count

_DIGITS_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


def mask_of(rows: Iterable[int]) -> int:
    rows = list(rows)
    packed = bytearray(max(rows, default=0) // 8 + 1)
    for row in rows:
        packed[row >> 3] |= 1 << (row & 7)
    return int.from_bytes(packed, "little")


def rows_in(mask: int, start: int = 0) -> Iterator[int]:
    """The numbers of the set bits, rising. The lowest bit has the number `start`."""
    return compress(count(start), bin(mask)[:1:-1].encode().translate(_DIGITS_AS_FLAGS))


def to_bytes(mask: int) -> bytes:
    return mask.to_bytes((mask.bit_length() + 7) // 8, "little")


def first_of_each_run(mask: int, starts: int, ends: int) -> int:
    """Keep the lowest set bit in each run of rows. `starts` and `ends` mark the runs' first and last rows."""
    # Subtracting 1 borrows from the lowest set bit. `ends` stops the borrowing from leaving a run.
    return mask & ~((mask | ends) - starts)
