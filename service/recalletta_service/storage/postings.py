"""An inverted index of bitmaps, the same on both engines.

An assistant asks for its profile before every turn, with a whole message as the query. The engines'
own search ranks each row that holds any word, which is most rows. Here a term costs one small row
for each 8,192 texts, however common it is.
"""

from collections import defaultdict
from collections.abc import Iterable

from recalletta_service.storage.sql import Connection, on_conflict_update

_BLOCK = 8192

TextTerms = Iterable[tuple[int, list[str]]]  # the number of a text, and its terms


class Postings:
    """The inverted index of one container's memories, or of its chunks."""

    def __init__(self, db: Connection, index_id: int) -> None:
        self._db = db
        self._index_id = index_id  # stored in the column `shelf`

    def get_bitmaps(self, terms: list[str]) -> dict[str, int]:
        """Return a bitmap for each term, in which bit n is set if text n contains the term."""
        found = dict.fromkeys(terms, 0)
        query = "SELECT term, block, bits FROM postings WHERE shelf = ? AND term IN ?"
        for term, block, bits in self._db.execute(query, (self._index_id, terms)).fetchall():
            found[term] |= _unpack_bitmap(bits) << block * _BLOCK
        return found

    def add(self, texts: TextTerms) -> None:
        """Index each text's number under its terms."""
        self._update_bitmaps(texts, is_present=True)

    def remove(self, texts: TextTerms) -> None:
        """Remove each text's number from the bitmaps of its terms."""
        self._update_bitmaps(texts, is_present=False)

    def _update_bitmaps(self, texts: TextTerms, *, is_present: bool) -> None:
        """Set each text's bit in the stored bitmaps of its terms, or clear it if not `is_present`.

        A bitmap that is left empty is deleted.
        """
        blocks: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for number, terms in texts:
            for term in terms:
                blocks[number // _BLOCK][term] |= 1 << number % _BLOCK
        for block, changed in blocks.items():
            place = (self._index_id, block)
            where = "WHERE shelf = ? AND block = ? AND term IN ?"
            rows = self._db.execute(
                f"SELECT term, bits FROM postings {where}", (*place, [*changed])
            )
            old = {term: _unpack_bitmap(bits) for term, bits in rows.fetchall()}
            new = {
                term: old.get(term, 0) | bits if is_present else old.get(term, 0) & ~bits
                for term, bits in changed.items()
            }
            if unused := [term for term, bits in new.items() if not bits]:
                self._db.execute(f"DELETE FROM postings {where}", (*place, unused))
            self._db.executemany(
                "INSERT INTO postings (shelf, block, term, bits) VALUES (?, ?, ?, ?)"
                + on_conflict_update("term, shelf, block", "bits"),
                [(*place, term, _pack_bitmap(bits)) for term, bits in new.items() if bits],
            )


def _pack_bitmap(bits: int) -> bytes:
    """Encode a bitmap as the place of its lowest bit and the bits from there: 3 bytes for a rare term."""
    lowest = (bits & -bits).bit_length() - 1
    return lowest.to_bytes(2) + (bits >> lowest).to_bytes((bits.bit_length() - lowest + 7) // 8)


def _unpack_bitmap(data: bytes) -> int:
    """Decode a bitmap that `_pack_bitmap` encoded."""
    return int.from_bytes(data[2:]) << int.from_bytes(data[:2])
