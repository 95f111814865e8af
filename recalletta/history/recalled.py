"""A recalled session, and the labels with which a past session is shown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recalletta import times
from recalletta.model import SHORT_ID_LENGTH, Session
from recalletta.search.quotes import Quote
from recalletta.store import titles
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.text import one_line

_MAX_NAMED_FILES = 3


@dataclass(frozen=True)
class RecalledSession:
    """A past session that was chosen to be shown to an agent, and why."""

    session: Session
    reason: str  # why it was chosen, for the verbose style
    match: str = ""  # the snippet that matched the query
    project: str | None = None  # named only when it may differ from the current project
    quotes: Sequence[Quote] = ()  # what it says in answer to the query
    reverted: Sequence[str] = ()  # the short hashes of its commits that were; see `freshness`
    changed: Sequence[str] = ()  # the paths of its edited files that have changed since

    @property
    def note(self) -> str:
        """Return a warning that the session's work was reverted or changed, or "". It names no file."""
        return self.format_note([])

    def format_note(self, shown: Iterable[str]) -> str:
        """Return the warning that goes with these lines about the session, or "".

        It names only the changed files that the lines mention, since the others tell the reader
        nothing about what to distrust.
        """
        parts = []
        if self.reverted:
            parts.append(f"its commit {format_names([*self.reverted], 4)} was reverted")
        if self.changed:
            names = _find_mentioned_files(self.changed, "\n".join(shown))
            named = f" ({format_names(names, _MAX_NAMED_FILES)})" if names else ""
            parts.append(f"its files have changed since{named}")
        return "; ".join(parts)

    @property
    def item(self) -> ContextItem:
        """Return the session as an item of the injection log."""
        return ContextItem("session", self.session.id, self.reason)


def _find_mentioned_files(paths: Sequence[str], text: str) -> list[str]:
    """Return the names, without folders, of those files that a text mentions."""
    names = dict.fromkeys(path.rpartition("/")[2] for path in paths)
    return [
        name
        for name in names
        if name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?!\.?\w)", text)
    ]


def format_owner(owner: str | None) -> str:
    """Return a label that marks text as a teammate's, or "" for the user's own."""
    return f"teammate {owner}'s, not the user's" if owner else ""


def format_label(session: Session, at: int, *extra: str | None) -> str:
    """Return one line with a session's short id, owner and agent, the day `at`, and any extras."""
    known = (one_line(fact, 60) for fact in (session.agent, times.format_day(at), *extra) if fact)
    return " · ".join(
        filter(None, (session.id[:SHORT_ID_LENGTH], format_owner(session.owner), *known))
    )


def format_title(store: Store, session: Session, limit: int = 80) -> str:
    """Return a session's title behind a label, so that a name or a plan does not pass for a request."""
    title = one_line(session.title, limit)
    if titles.get_name(store, session.id):
        return f"Named: {title}"
    return f"Plan: {title}" if titles.get_plan_heading(store, session.id) else f"Asked: {title}"


def format_names(names: list[str], limit: int) -> str:
    """Join the first `limit` names with commas, and say how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(one_line(name, 80) for name in names[:limit]) + more
