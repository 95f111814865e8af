"""Prints recalled excerpts as quotes, each with who said it and where."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from recalletta import times
from recalletta.model import SHORT_ID_LENGTH, Json, Session
from recalletta.search.excerpts import Excerpt
from recalletta.store import search_queries
from recalletta.store.database import Store

_SPEAKERS = {"prompt": "user", "reply": "agent", "call": "tool call", "output": "tool output"}


class Quote(NamedTuple):
    """The recalled excerpts of one message, joined."""

    session: str  # the id of the session that has the message
    position: int
    type: str
    at: int
    text: str
    is_revised: bool  # a later quote changes it

    def to_json(self) -> Json:
        """Return the quote as commands show it."""
        return {
            "session": self.session,
            "position": self.position,
            "type": self.type,
            "at": times.to_iso(self.at),
            "text": self.text,
            "revised": self.is_revised,
        }


def join_excerpts(store: Store, excerpts: Sequence[Excerpt]) -> list[Quote]:
    """Return a quote for each message that the excerpts are from, in the order of saying."""
    ids = search_queries.get_session_ids(store, {excerpt.session for excerpt in excerpts})
    ordered = sorted(excerpts, key=lambda excerpt: (excerpt.at, excerpt.order))
    quotes = []
    for (session, number), group in groupby(ordered, lambda excerpt: excerpt.order[:2]):
        first, *rest = parts = list(group)
        text = first.text
        for before, part in zip(parts, rest, strict=False):
            text += f" {part.text}" if part.place == before.place + 1 else f" … {part.text}"
        if session in ids:  # else it has just been forgotten
            quotes.append(Quote(ids[session], number, first.type, first.at, text, first.is_revised))
    return quotes


def format_quotes(session: Session, quotes: Sequence[Quote]) -> Iterator[tuple[str, str]]:
    """Yield (label, text) for the quotes that are listed under a session.

    A label is like `@14 user`. It names the session too if that is another, such as a subagent, and
    the day if that differs from the first quote's.
    """
    for quote in quotes:
        place = f"@{quote.position}"
        if quote.session != session.id:
            place = quote.session[:SHORT_ID_LENGTH] + place
        speaker = _SPEAKERS.get(quote.type, quote.type)
        if quote.type == "prompt" and session.owner:
            speaker = "teammate"
        facts = [f"{place} {speaker}"]
        if (day := times.format_day(quote.at)) != times.format_day(quotes[0].at):
            facts.append(day)
        if quote.is_revised:
            facts.append("see the later quotes")
        yield ", ".join(facts), quote.text
