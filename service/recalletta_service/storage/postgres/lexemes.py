"""Text as PostgreSQL lexemes. FTS5 splits and stems it, so that both engines find the same things.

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

MAX_PHRASE_TERMS = 64  # terms; pieces overlap by as many, so that no phrase falls between two
_MAX_PIECE_TERMS = 8000  # a tsvector holds positions up to 16,383
_MAX_REPEATS = 255  # and this many for one lexeme
_RUN = re.compile(r"[^\x00-/:-@\[-`{-\x7f]+")  # no term reaches across ASCII punctuation


def hash_terms(texts: list[str]) -> list[list[str]]:
    """Split each text into stemmed terms, and return each text's term hashes in order."""
    runs = [_RUN.findall(text) for text in texts]
    distinct = list(set().union(*runs))
    known: dict[str, list[str]] = {run: [] for run in distinct}
    for position, term in _tokenize_with_fts5(distinct):
        known[distinct[position]].append(b64encode(blake2b(term, digest_size=6).digest()).decode())
    return [[term for run in text for term in known[run]] for text in runs]


def build_tsvectors(scope: int, terms: list[str]) -> Iterator[str]:
    """Yield a text's hashed terms as one tsvector, or as overlapping ones if it passes their
    limits.

    Each term is prefixed with `scope`, the id of the text's user.
    """
    start = 0
    while True:
        piece = terms[start : start + _MAX_PIECE_TERMS]
        while len(piece) > _MAX_REPEATS and max(Counter(piece).values()) > _MAX_REPEATS:
            del piece[max(len(piece) // 2, _MAX_REPEATS) :]
        yield " ".join([f"{scope}{term}:{at}" for at, term in enumerate(piece, 1)])
        if start + len(piece) == len(terms):
            return
        start += len(piece) - MAX_PHRASE_TERMS


def build_tsquery(scopes: list[int], phrase: list[str]) -> str:
    """Return a tsquery that finds a phrase's first 64 hashed terms in texts of the users in
    `scopes`.
    """
    terms = phrase[:MAX_PHRASE_TERMS]
    return " | ".join(" <-> ".join(f"{scope}{term}" for term in terms) for scope in scopes)


def _tokenize_with_fts5(texts: list[str]) -> list[tuple[int, bytes]]:
    """Split and stem texts in an in-memory FTS5 table. Return each term with its text's position."""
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
