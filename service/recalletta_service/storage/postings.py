"""An inverted index of bitmaps, the same on both engines.

An assistant asks for its profile before every turn, with a whole message as the query. The engines'
own search ranks each row that holds any word, which is most rows. Here a term costs one small row
for each 8,192 texts, however common it is.
"""

from collections import defaultdict
from collections.abc import Iterable

from recalletta_service.storage.sql import Connection, replacing

_BLOCK = 8192

Terms = Iterable[tuple[int, list[str]]]  # the number of a text, and its terms


class Postings:
    def __init__(self, db: Connection, shelf: int) -> None:
        self._db = db
        self._shelf = shelf

    def holders(self, terms: list[str]) -> dict[str, int]:
        """For each term, a number whose bit n is set if text n holds it."""
        found = dict.fromkeys(terms, 0)
        query = "SELECT term, block, bits FROM postings WHERE shelf = ? AND term IN ?"
        for term, block, bits in self._db.execute(query, (self._shelf, terms)).fetchall():
            found[term] |= _unpacked(bits) << block * _BLOCK
        return found

    def add(self, texts: Terms) -> None:
        self._change(texts, holds=True)

    def remove(self, texts: Terms) -> None:
        self._change(texts, holds=False)

    def _change(self, texts: Terms, *, holds: bool) -> None:
        blocks: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for number, terms in texts:
            for term in terms:
                blocks[number // _BLOCK][term] |= 1 << number % _BLOCK
        for block, changed in blocks.items():
            place, where = (self._shelf, block), "WHERE shelf = ? AND block = ? AND term IN ?"
            rows = self._db.execute(
                f"SELECT term, bits FROM postings {where}", (*place, [*changed])
            )
            old = {term: _unpacked(bits) for term, bits in rows.fetchall()}
            new = {
                term: old.get(term, 0) | bits if holds else old.get(term, 0) & ~bits
                for term, bits in changed.items()
            }
            if unused := [term for term, bits in new.items() if not bits]:
                self._db.execute(f"DELETE FROM postings {where}", (*place, unused))
            self._db.executemany(
                "INSERT INTO postings (shelf, block, term, bits) VALUES (?, ?, ?, ?)"
                + replacing("term, shelf, block", "bits"),
                [(*place, term, _packed(bits)) for term, bits in new.items() if bits],
            )


def _packed(bits: int) -> bytes:
    """The place of the lowest bit, then the bits from there on: three bytes for a rare term."""
    lowest = (bits & -bits).bit_length() - 1
    return lowest.to_bytes(2) + (bits >> lowest).to_bytes((bits.bit_length() - lowest + 7) // 8)


def _unpacked(data: bytes) -> int:
    return int.from_bytes(data[2:]) << int.from_bytes(data[:2])
