"""Chooses a session's title, and finds the plan that a session began with.

Only the start of a session is read, so this costs the same however long the session grows.
"""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from recalletta import headlines
from recalletta.headlines import Headline, Meaning
from recalletta.model import Session
from recalletta.store import sessions
from recalletta.store.database import Store
from recalletta.store.sqlite import decompress_text

# SQLite uses the index `messages_of_structure` only for a query that repeats its condition.
IS_INDEXED_TYPE = "type IN ('plan', 'summary', 'title', 'todos', 'link')"
_MAX_MESSAGES = 400
_MAX_TEXTS = 20  # of each kind that is tried
_MAX_VAGUE_LENGTH = 80
_ABOUT_THE_BRANCH = re.compile(
    r"\b(?:the|this|our|my) (?:branch|PR|pull request)\b|^/\S+ #?\d+$", re.I
)
_MEANINGFUL = (Meaning.TERSE, Meaning.CLEAR)


class _Row(NamedTuple):
    """A message's row key and type."""

    key: int
    type: str


def derive_title(store: Store, session: Session) -> str:
    """Return one line that says what a session is about, or "" if it has no text.

    That is its name, else its best opening line. A short request about "this branch" or "the PR"
    gets the name of the session's feature branch, which is its real subject.
    """
    if name := get_name(store, session.id):
        return name
    title = _choose_opening_line(store, session.id)
    is_vague = len(title) <= _MAX_VAGUE_LENGTH and _ABOUT_THE_BRANCH.search(title)
    if is_vague and (branch := session.feature_branch) and branch not in title:
        return headlines.shorten(f"{title} ({branch})")
    return title


def _choose_opening_line(store: Store, session: str) -> str:
    """Return a session's first plan or prompt that says something, else the best of its task, its
    terse prompts and its first replies. Undone turns do not count.
    """
    rows = _list_first_rows(store, session)
    weak: list[Headline] = []
    for headline in chain(_read(store, rows, "prompt", "plan"), _read(store, rows, "task")):
        if headline.meaning is Meaning.CLEAR:
            return headline.text
        weak.append(headline)
    replies = _read(store, rows, "reply")
    terse = (headline for headline in weak if headline.meaning is Meaning.TERSE)
    clear = (headline for headline in replies if headline.meaning is Meaning.CLEAR)
    return next((headline.text for headline in chain(terse, clear, weak) if headline.text), "")


def get_name(store: Store, session: str) -> str:
    """Return the name that the user or the agent gave a session, on one line, or "".

    The agent's does not count if all the prompts that it was made from are undone.
    """
    query = f"""SELECT body FROM messages AS name WHERE session = ?1 AND {IS_INDEXED_TYPE}
        AND type = 'title' AND NOT retracted AND (tool IS NULL OR 1 IS NOT (
            SELECT min(undone) FROM messages WHERE session = ?1 AND number < {_MAX_MESSAGES}
            AND type = 'prompt' AND NOT retracted AND ordinal <= name.position
        )) ORDER BY position DESC LIMIT 1"""
    body = store.value(query, sessions.primary_key(store, session))
    return "" if body is None else headlines.shorten(decompress_text(body))


def find_opening_plan(store: Store, session: str) -> int | None:
    """Return the row key of the plan that a session began with, and so carries out, or None.

    Such a plan comes before all that the agent said or did, and before any prompt with a meaning.
    """
    for row in _list_first_rows(store, session):
        if row.type == "plan":
            return row.key
        if row.type in ("reply", "call"):
            break
        if row.type == "prompt" and _read_headline(store, row).meaning in _MEANINGFUL:
            break
    return None


def get_plan_heading(store: Store, session: str) -> str:
    """Return the heading of the plan that a session began with, or "" if it began otherwise."""
    key = find_opening_plan(store, session)
    return "" if key is None else _read_headline(store, _Row(key, "plan")).text


def _list_first_rows(store: Store, session: str) -> list[_Row]:
    """Return a session's first requests, plans, replies and calls, without their text."""
    query = """SELECT pk, type FROM messages WHERE session = ? AND NOT retracted AND NOT undone
        AND type IN ('prompt', 'task', 'plan', 'reply', 'call') ORDER BY number LIMIT ?"""
    rows = store.rows(query, sessions.primary_key(store, session), _MAX_MESSAGES)
    return [_Row(*row) for row in rows]


def _read(store: Store, rows: list[_Row], *types: str) -> Iterator[Headline]:
    """Yield the headlines of the first messages of these types.

    A terse request counts as clear if it set the agent to work. In any language, that tells
    "fix tests" from "good morning". So does a bare command, once later words explain it.
    """
    steps = [row for row in rows if row.type != "reply"]
    led_to_work = {row.key for row, following in pairwise(steps) if following.type == "call"}
    for row in [row for row in rows if row.type in types][:_MAX_TEXTS]:
        headline = _read_headline(store, row)
        if headline.meaning in (Meaning.TERSE, Meaning.COMMAND) and row.key in led_to_work:
            headline = Headline(headline.text, Meaning.CLEAR)
        elif headline.meaning is Meaning.BARE_COMMAND and row.key in led_to_work:
            headline = _explain_command(store, headline, rows[rows.index(row) + 1 :])
        yield headline


def _explain_command(store: Store, command: Headline, later: list[_Row]) -> Headline:
    """Return a bare command joined with the next prompt that says something, else the next reply.

    If there is neither, return it as it is.
    """
    for kind in ("prompt", "reply"):
        for row in [row for row in later if row.type == kind][:_MAX_TEXTS]:
            words = _read_headline(store, row)
            if words.meaning is Meaning.CLEAR:
                return Headline(headlines.shorten(f"{command.text}: {words.text}"), Meaning.CLEAR)
    return command


def _read_headline(store: Store, row: _Row) -> Headline:
    """Read a message's text, and return its headline."""
    body = store.value("SELECT body FROM messages WHERE pk = ?", row.key)
    text = "" if body is None else decompress_text(body)
    if row.type == "plan":
        return headlines.from_plan(text)
    return headlines.from_reply(text) if row.type == "reply" else headlines.from_request(text)
