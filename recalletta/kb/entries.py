"""Cleaning, redacting and saving the text of an entry."""

import re
from collections.abc import Callable

from recalletta.errors import RecallettaError
from recalletta.kb import paths, search
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.kb import Author, EntryRow
from recalletta.text import strip_multiline_blocks, strip_terminal_escapes, to_storable

MAX_CHARACTERS = 100_000

Redact = Callable[[str], str]

_NEWLINE = re.compile("\r\n?")


def normalize_text(text: str) -> str:
    """Return a text with uniform newlines, and without escape codes or blank lines around it."""
    text = _NEWLINE.sub("\n", strip_terminal_escapes(to_storable(text))).rstrip()
    blank = len(text) - len(text.lstrip("\ufeff \t\n"))
    return text[text.rfind("\n", 0, blank) + 1 :].lstrip("\ufeff")


def validate_path(redact: Redact, name: str) -> str:
    """Return the normalized form of a new entry's path. Raise if it is invalid or holds a secret."""
    path = paths.normalize(name)
    if redact(path) != path:
        raise RecallettaError("That path looks like it holds a secret.", fix="choose another")
    return path


def save_text(
    store: Store, redact: Redact, project: str | None, path: str, text: str, author: Author
) -> EntryRow:
    """Clean and redact a text, save it as the current version at `path`, and return the entry.

    A `project` of None means a global entry. Raise if the text is empty or too long.
    """
    return save_cleaned(store, project, path, clean_text(redact, text), author)


def save_cleaned(
    store: Store, project: str | None, path: str, cleaned: str, author: Author
) -> EntryRow:
    """Save an already cleaned text, with its search terms, as the current version at `path`."""
    return kb.add_version(store, project, path, cleaned, author, search.build_terms(cleaned))


def clean_text(redact: Redact, text: str) -> str:
    """Return a text normalized, redacted and without our own output. Raise if empty or too long."""
    original = normalize_text(text)
    text = normalize_text(strip_multiline_blocks(original))
    if original and not text:
        raise RecallettaError(
            "That text is only recalletta's own output, which is not stored. Nothing was saved.",
            fix="write the facts in your own words",
        )
    if len(text) <= MAX_CHARACTERS:
        text = redact(text)
    if not text:
        raise RecallettaError("The text is empty. Nothing was saved.")
    if len(text) > MAX_CHARACTERS:
        raise too_long_error()
    return text


def too_long_error() -> RecallettaError:
    """Return the error for a text that is longer than an entry may be."""
    return RecallettaError(
        f"The text is longer than {MAX_CHARACTERS:,} characters. Nothing was saved.",
        fix="split it into several entries",
    )
