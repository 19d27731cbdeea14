"""A list as JSON, made of entries that all callers share. Its size and digest are known without building it."""

import hashlib
from array import array
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import msgspec

from skill_registry_server.catalog.masks import rows_in, to_bytes
from skill_registry_server.catalog.offers import IS_CORE, Offer
from skill_registry_server.catalog.views import View
from skill_registry_server.core import jsontext
from skill_registry_server.core.time_slices import TimeSlices

Encoder = Callable[[Offer], bytes | msgspec.Raw]
"""Writes one entry. It identifies a cache, so it must live as long as the worker."""

GAP = msgspec.Raw(b"\0")
"""Marks a place in a document that is filled in later. No JSON text has this byte."""
_SHORT_BYTES = 1 << 20
"""A longer list is never held whole, but sent as the client reads it."""
_CHUNK_BYTES = 96 << 10
_BLOCK_BYTES = 64
_SIZE_BITS = 48


class _Column:
    """One encoder's entries by row, and for each a checksum whose low bits are its size."""

    def __init__(self) -> None:
        self.entries: dict[int, bytes | msgspec.Raw] = {}
        self.checksums: dict[int, int] = {}

    def add(self, row: int, offer: Offer, encode: Encoder) -> None:
        entry = self.entries[row] = encode(offer)
        # The tier and the key decide an entry's place in the list.
        release = offer.access.release
        digest = hashlib.sha256(f"{release.manifest.tier == 'core'} {release.skill.key} ".encode())
        digest.update(entry)
        self.checksums[row] = int.from_bytes(digest.digest()) << _SIZE_BITS | len(entry)


async def checksum(view: View, encode: Encoder) -> int:
    """The sum of the entries' checksums, which every replica agrees on however it numbers its rows.

    Sums are cached for blocks of rows, so after a change only the blocks that it touched are added up.
    """
    table, packed, total = view.table, to_bytes(view.mask), 0
    column: _Column = table.columns.setdefault(encode, _Column())
    for start in range(0, len(packed), _BLOCK_BYTES):
        block = packed[start : start + _BLOCK_BYTES]
        if (subtotal := table.masks.get((encode, start, block))) is None:
            await table.turns.take()
            rows = array("I", rows_in(int.from_bytes(block, "little"), 8 * start))
            for row in rows:
                if row not in column.entries:
                    column.add(row, table.offers[row], encode)
                    await table.turns.take()
            subtotal = sum(map(column.checksums.__getitem__, rows))
            table.masks.put((encode, start, block), subtotal, _BLOCK_BYTES)
        total += subtotal
    return total


class Entries(NamedTuple):
    """A view's entries in order: core skills first, each tier led by the keys in `first`, and then by key."""

    view: View
    encode: Encoder
    separator: bytes = b","
    first: tuple[str, ...] = ()
    by_tier: bool = True

    def rows(self) -> "array[int]":
        view, keys, ordered = self.view, self.view.table.keys, array("I")
        core = view.table.having(IS_CORE) if self.by_tier else 0
        ranks = {key: rank for rank, key in enumerate(self.first)}
        for tier in filter(None, (view.mask & core, view.mask & ~core)):
            rows = sorted(rows_in(tier), key=keys.__getitem__)
            if ranks:
                rows.sort(key=lambda row: ranks.get(keys[row], len(ranks)))
            ordered.extend(rows)
        return ordered

    def chunks(self, size: int) -> Iterator[bytes]:
        """The text in pieces, given its whole size."""
        entries, rows = self.view.table.columns[self.encode].entries, self.rows()
        step = max(len(rows) * _CHUNK_BYTES // max(size, 1), 1)
        for start in range(0, len(rows), step):
            lead = [b""] if start else []
            yield self.separator.join([*lead, *map(entries.__getitem__, rows[start : start + step])])


class ListBody:
    def __init__(self, parts: list[tuple[bytes | Entries, int]], digest: str, turns: TimeSlices) -> None:
        self._parts, self._turns = parts, turns
        """Each part comes with its size."""
        self._text = b""
        self.digest = digest
        self.size = sum(size for _, size in parts)

    @classmethod
    async def of(cls, view: View, template: bytes, *fillings: Entries) -> Self:
        """Fill the gaps of a JSON text, in order."""
        texts = template.split(bytes(GAP))
        parts: list[tuple[bytes | Entries, int]] = [(texts[0], len(texts[0]))]
        digest = hashlib.sha256(template)
        for entries, text in zip(fillings, texts[1:], strict=True):
            total = await checksum(entries.view, entries.encode)
            digest.update(b"%x," % total)
            if entries.first:
                await view.table.turns.take()
                digest.update(" ".join(map(view.table.keys.__getitem__, entries.rows())).encode())
            separators = len(entries.separator) * max(entries.view.size - 1, 0)
            parts += [(entries, total % (1 << _SIZE_BITS) + separators), (text, len(text))]
        return cls(parts, digest.hexdigest()[:32], view.table.turns)

    @property
    def etag(self) -> str:
        return f'"{self.digest}"'

    @property
    def is_short(self) -> bool:
        return self.size <= _SHORT_BYTES

    async def text(self) -> bytes:
        """The whole text. A short one is kept."""
        if self.size > _CHUNK_BYTES:
            await self._turns.take()
        text = self._text or b"".join([chunk async for chunk in self.chunks()])
        if self.is_short:
            self._text = text
        return text

    @property
    def memory(self) -> int:
        """The bytes that it may come to hold."""
        return 2000 + (self.size if self.is_short else 0)

    def inside(self, document: Any) -> "ListBody":
        """This text in the gap of another document."""
        before, after = jsontext.encode(document).split(bytes(GAP))
        return ListBody([(before, len(before)), *self._parts, (after, len(after))], self.digest, self._turns)

    async def chunks(self) -> AsyncIterator[bytes]:
        for part, size in self._parts:
            chunks: Iterable[bytes] = [part] if isinstance(part, bytes) else part.chunks(size)
            for chunk in chunks:
                yield chunk
                await self._turns.take()
