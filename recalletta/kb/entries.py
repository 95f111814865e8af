"""What becomes of text on its way into the knowledge base."""

import re
from collections.abc import Callable

from recalletta.errors import RecallettaError
from recalletta.kb import paths, search
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.kb import Author, Entry
from recalletta.text import storable, without_escapes, without_whole_blocks

MOST_CHARACTERS = 100_000

Redact = Callable[[str], str]

_NEWLINE = re.compile("\r\n?")


def tidy(text: str) -> str:
    """One spelling for a text, however its editor ends lines and files."""
    text = _NEWLINE.sub("\n", without_escapes(storable(text))).rstrip()
    blank = len(text) - len(text.lstrip("\ufeff \t\n"))
    return text[text.rfind("\n", 0, blank) + 1 :].lstrip("\ufeff")


def new_path(redact: Redact, spelling: str) -> str:
    path = paths.path(spelling)
    if redact(path) != path:
        raise RecallettaError("That path looks like it holds a secret.", fix="choose another")
    return path


def write(
    store: Store, redact: Redact, project: str | None, path: str, text: str, author: Author
) -> Entry:
    """Redact a text, and make it the current version of the entry at `path`."""
    return save(store, project, path, clean(redact, text), author)


def save(store: Store, project: str | None, path: str, cleaned: str, author: Author) -> Entry:
    return kb.write(store, project, path, cleaned, author, search.terms(cleaned))


def clean(redact: Redact, text: str) -> str:
    """Tidy and redact a text. Refuses one that is empty or too long."""
    text = tidy(without_whole_blocks(given := tidy(text)))
    if given and not text:
        raise RecallettaError(
            "That text is only recalletta's own output, which is not stored. Nothing was saved.",
            fix="write the facts in your own words",
        )
    if len(text) <= MOST_CHARACTERS:
        text = redact(text)
    if not text:
        raise RecallettaError("The text is empty. Nothing was saved.")
    if len(text) > MOST_CHARACTERS:
        raise too_long()
    return text


def too_long() -> RecallettaError:
    return RecallettaError(
        f"The text is longer than {MOST_CHARACTERS:,} characters. Nothing was saved.",
        fix="split it into several entries",
    )
