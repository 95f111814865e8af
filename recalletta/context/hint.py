"""The "worked on this before" hint that may come with a prompt."""

import re
from collections.abc import Collection

from recalletta import git
from recalletta.config import Config
from recalletta.context import render, rules
from recalletta.context.render import Context
from recalletta.history import freshness
from recalletta.history.recalled import Recalled
from recalletta.search import engine, query_parser, tokenizer
from recalletta.search.boosts import Present
from recalletta.search.index import Index
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import block, head_and_tail, one_line, without_ours

_MAX_HITS = 3
_MIN_WORDS = 4
_PASTE_LENGTH = 1000  # characters; a prompt this long probably holds pasted text
_MAX_TYPED_LINE = 300
_MAX_QUERY_LENGTH = 2000
_SLASH_COMMAND = re.compile(r"\s*/[\w:-]+(\s|$)")


def build(
    store: Store,
    index: Index,
    config: Config,
    cwd: str,
    prompt: str,
    lineage: tuple[str, ...] = (),
    delivered: Collection[str] = (),
    has_tools: bool = False,
) -> Context | None:
    """Return the hint, or None unless a past session of this project clearly matches the prompt.

    The running session's `lineage`, and the sessions that were already `delivered` to it, are left
    out.
    """
    place = projects.place(config, cwd)
    if not (project := projects.at(store, place)):
        return None
    # Both are at hand without running git, which a prompt must not wait for.
    branch = git.branch(place.checkout) if place.checkout else None
    files = frozenset(path for own in lineage for path in sessions.touched_files(store, own))
    scope = visibility.in_project(store, config, project, lineage)
    hits = matches(store, index, prompt, scope, Present(branch=branch, files=files))
    fresh = [hit for hit in hits if hit.session.id not in delivered]
    if not fresh:
        return None
    lines = render.preamble(config, place)
    lines.append(f"Worked on this before ({render.history(has_tools)}):")
    recalled = [Recalled(hit.session, "matches this prompt", hit.snippet) for hit in fresh]
    for entry in freshness.noted(store, place.checkout, recalled):
        described = render.briefly(config, entry)
        lines += rules.without_withdrawn(store, project.id, [entry.session.id], described)
    items = tuple(entry.item for entry in recalled)
    return Context(block("\n".join(lines)), [hit.session for hit in fresh], items)


def matches(
    store: Store, index: Index, prompt: str, scope: Scope, present: Present
) -> list[engine.Hit]:
    """Return up to three sessions that a prompt clearly concerns."""
    words = without_ours(prompt).strip()  # a brief or mail is not the user's own text
    if not _is_searchable(words):
        return []
    for text in _make_queries(words):
        if hits := engine.strong_matches(store, index, text, scope, _MAX_HITS, present):
            return hits
    return []


def _is_searchable(prompt: str) -> bool:
    """Return whether a prompt has four words or an identifier, and is not a slash command."""
    start = one_line(prompt, _MAX_TYPED_LINE)
    words = tokenizer.prepare(start, as_query=True).split()  # or pairs, in a script without spaces
    is_long = len(words) >= _MIN_WORDS or bool(query_parser.read(start).identifiers)
    return is_long and not _SLASH_COMMAND.match(prompt)


def _make_queries(prompt: str) -> list[str]:
    """Return the queries to try for a prompt, in order.

    For a long paste they are the line that was typed above or below it, and then the shortened
    whole.
    """
    if len(prompt) < _PASTE_LENGTH:
        return [prompt]
    first = prompt.partition("\n")[0]
    last = prompt.rpartition("\n")[2]
    typed = last if last.endswith("?") else first
    shortened = head_and_tail(prompt, _MAX_QUERY_LENGTH)
    return [typed, shortened] if len(typed) <= _MAX_TYPED_LINE else [shortened]
