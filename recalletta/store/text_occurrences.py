"""The search for a string in all stored text, for the preview of `forget --text`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from recalletta.model import SHORT_ID_LENGTH, Session
from recalletta.redact.forgotten import ScrubFinder
from recalletta.store import messages, pins, redaction, sessions
from recalletta.store.database import Store
from recalletta.text import to_printable

_MAX_EXCERPTS = 10
_MAX_EXCERPTS_PER_VARIANT = 5
_CONTEXT = 40  # characters on each side
_HIDDEN = "[…]"
_TABLE_LABELS = {"rules": "a rule", "versions": "an entry", "entries": "an entry's path"}


class Excerpt(NamedTuple):
    """A match with its surrounding text, and a label for where it is stored."""

    place: str
    text: str


@dataclass
class Occurrences:
    """Where a string is stored, how often each variant of it occurs, and some excerpts."""

    sessions: list[Session] = field(default_factory=list)
    others: int = 0  # rules, entries' versions and other texts outside sessions
    variants: Counter[str] = field(default_factory=Counter)
    excerpts: list[Excerpt] = field(default_factory=list)


def find(store: Store, finder: ScrubFinder, *, hide_matches: bool) -> Occurrences:
    """Return where a string occurs, by reading all stored text. With `hide_matches`, excerpts mask
    the string itself.
    """
    found = Occurrences()

    def scan(place: str, text: str | None) -> bool:
        """Record a text's matches in `found`, and return whether it has any."""
        if not text or not (spans := finder.find_spans(text)):
            return False
        for start, end in spans:
            found.variants[text[start:end]] += 1
            count = found.variants[text[start:end]]
            if count <= _MAX_EXCERPTS_PER_VARIANT and len(found.excerpts) < _MAX_EXCERPTS:
                excerpt = Excerpt(
                    place, _make_excerpt(text, start, end, spans if hide_matches else [])
                )
                if excerpt not in found.excerpts:
                    found.excerpts.append(excerpt)
        return True

    for table, _, _, text in redaction.iter_other_texts(store):
        found.others += scan(_TABLE_LABELS.get(table, "other text"), text)
    matching_sessions = set()
    for pk in store.column("SELECT pk FROM messages"):
        if message := messages.get_by_primary_key(store, pk):
            for part in (message.text, message.tool, *message.files):
                if scan(message.session[:SHORT_ID_LENGTH], part):
                    matching_sessions.add(message.session)
    for session in sessions.select(store, "TRUE ORDER BY started_at"):
        details = [session.title, session.cwd, session.branch, session.commit, *session.tags]
        details += {part.model for part in session.usage}
        if session.id in matching_sessions or any(
            scan(session.id[:SHORT_ID_LENGTH], text) for text in details
        ):
            found.sessions.append(session)
    return found


def is_in_rule_or_pin(store: Store, finder: ScrubFinder) -> bool:
    """Return whether an active rule or a pinned entry contains the string."""
    texts = store.column(
        f"""SELECT text FROM rules WHERE status = 'active'
        UNION ALL SELECT path FROM entries WHERE {pins.PINNED}
        UNION ALL SELECT text FROM versions WHERE entry IN (SELECT id FROM pins WHERE pinned)"""
    )
    return any(map(finder.occurs_in, texts))


def _make_excerpt(text: str, start: int, end: int, hidden: list[tuple[int, int]]) -> str:
    """Return a match and its surroundings on one line, with the `hidden` spans masked."""
    first = max(0, start - _CONTEXT)
    last = min(len(text), end + _CONTEXT)
    inside = [(max(0, a - first), b - first) for a, b in hidden if a < last and b > first]
    line = " ".join(to_printable(redaction.mask_spans(text[first:last], inside, _HIDDEN)).split())
    return ("…" if first else "") + line + ("…" if last < len(text) else "")
