"""Text as lexemes. FTS5 splits and stems it, so that both engines find the same things.

A lexeme is its scope and a hash of the term. The scope keeps a search away from other users'
entries. The hash fits any length of word, and leaves no word in a GIN index, which never drops a
key. Changing anything here needs a migration that rebuilds the indexes.
"""

import re
import sqlite3
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b

from recalletta_service.storage import tokenize

LONGEST_PHRASE = 64  # terms; pieces overlap by as many, so that no phrase falls between two
_LONGEST_PIECE = 8000  # a tsvector holds positions up to 16,383
_MOST_REPEATS = 255  # and this many for one lexeme
_RUN = re.compile(r"[^\x00-/:-@\[-`{-\x7f]+")  # no term reaches across ASCII punctuation


def hashed(texts: list[str]) -> list[list[str]]:
    """The hashes of each text's terms, in order."""
    runs = [_RUN.findall(text) for text in texts]
    distinct = list(set().union(*runs))
    known: dict[str, list[str]] = {run: [] for run in distinct}
    for position, term in _tokenized(distinct):
        known[distinct[position]].append(b64encode(blake2b(term, digest_size=6).digest()).decode())
    return [[term for run in text for term in known[run]] for text in runs]


def vectors(scope: int, terms: list[str]) -> Iterator[str]:
    """One tsvector for most texts, and several for those that would pass its limits."""
    start = 0
    while True:
        piece = terms[start : start + _LONGEST_PIECE]
        while len(piece) > _MOST_REPEATS and max(Counter(piece).values()) > _MOST_REPEATS:
            del piece[max(len(piece) // 2, _MOST_REPEATS) :]
        yield " ".join([f"{scope}{term}:{at}" for at, term in enumerate(piece, 1)])
        if start + len(piece) == len(terms):
            return
        start += len(piece) - LONGEST_PHRASE


def query(scopes: list[int], phrase: list[str]) -> str:
    kept = phrase[:LONGEST_PHRASE]
    return " | ".join(" <-> ".join(f"{scope}{term}" for term in kept) for scope in scopes)


def _tokenized(texts: list[str]) -> list[tuple[int, bytes]]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute(
            "CREATE VIRTUAL TABLE texts USING fts5"
            f" (text, content = '', columnsize = 0, tokenize = '{tokenize.TOKENIZER}')"
        )
        db.execute("CREATE VIRTUAL TABLE terms USING fts5vocab (texts, instance)")
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
        found = db.execute("SELECT doc, CAST(term AS BLOB) FROM terms ORDER BY doc, offset")
        return found.fetchall()
