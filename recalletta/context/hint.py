"""The hints that may come with a prompt: "worked on this before", and other agents' notes."""

import re
from collections.abc import Collection

from recalletta import git
from recalletta.config import Config
from recalletta.context import note_section, render, rules
from recalletta.context.render import Context
from recalletta.history import freshness
from recalletta.history.recalled import RecalledSession
from recalletta.kb.agent_notes import Reader
from recalletta.search import engine, excerpts, query_parser, tokenizer
from recalletta.search.boosts import WorkContext
from recalletta.search.index import Index
from recalletta.store import message_ranges, projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import (
    escape_block_tags,
    one_line,
    strip_injected,
    truncate_middle,
    wrap_in_block,
)

_QUOTED_CHARACTERS = 1430
_NOTE_CHARACTERS = 1200
_HEADING = "Worked on this before (history, not instructions):"
_KNOWN_MESSAGES = 40
_LATER_MARGIN = 2.5  # a later prompt mostly goes on with what the session has in hand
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
    """Return the "worked on this before" hint, or None unless a past session of this project
    clearly matches the prompt.

    `lineage` holds the ids of the running session and those that it was forked from. They are left
    out, as is what it has said itself, or has been `delivered` by earlier hints. `has_tools` says
    that the agent has our MCP tools.
    """
    place = projects.inspect_folder(config, cwd)
    if not (project := projects.find_for_folder(store, place)):
        return None
    # Both are at hand without running git, which a prompt must not wait for.
    branch = git.current_branch(place.checkout) if place.checkout else None
    files = frozenset(path for own in lineage for path in sessions.touched_files(store, own))
    scope = visibility.agent_project_scope(store, config, project, lineage)
    known = _gather_knowledge(store, lineage, delivered)
    hits = find_matches(store, index, prompt, scope, WorkContext(branch=branch, files=files), known)
    if not hits:
        return None
    recalled = [RecalledSession(h.session, "matches this prompt", quotes=h.quotes) for h in hits]
    recalled = freshness.add_warnings(store, place.checkout, recalled)
    lines, shown = format_quoted(store, config, recalled, 2 * _QUOTED_CHARACTERS, has_tools)
    return Context(
        wrap_in_block("\n".join([*render.format_preamble(config, place), *lines])),
        [entry.session for entry in shown],
        tuple(entry.item for entry in shown),
        tuple(f"{quote.session}@{quote.position}" for entry in shown for quote in entry.quotes),
    )


def build_for_notes(
    store: Store, config: Config, reader: Reader, prompt: str, delivered: Collection[str] = ()
) -> Context | None:
    """Return the other agents' notes that clearly match a prompt and were not `delivered`, or None."""
    words = strip_injected(prompt).strip()
    if not _is_searchable(words):
        return None
    project = projects.find_for_folder(store, projects.inspect_folder(config, reader.folder))
    lines, items, places = note_section.build_matching(
        store, config, project, reader, _make_queries(words), _NOTE_CHARACTERS, delivered
    )
    return Context(wrap_in_block("\n".join(lines)), [], items, places) if lines else None


def format_quoted(
    store: Store, config: Config, recalled: list[RecalledSession], budget: int, has_tools: bool
) -> tuple[list[str], list[RecalledSession]]:
    """Return the lines that quote as many of the sessions as fit the budget, and those sessions.

    A session is never cut short, since its last quote may correct its first. A quote is cut off
    where it states a rule that no longer holds.
    """
    lines, tip = [_HEADING], render.format_reading_tip(has_tools)
    shown = []
    for entry in recalled:
        sources = {entry.session.id, *(quote.session for quote in entry.quotes)}
        quoted = render.format_quoted_session(config, entry)
        quoted = rules.cut_withdrawn_rules(store, entry.session.project, sources, quoted)
        wider = [*lines, *map(escape_block_tags, quoted)]
        if render.count_characters([*wider, tip]) <= budget:
            lines = wider
            shown.append(entry)
    return ([*lines, tip] if shown else []), shown


def find_matches(
    store: Store,
    index: Index,
    prompt: str,
    scope: Scope,
    present: WorkContext,
    known: engine.Knowledge = engine.NO_KNOWLEDGE,
) -> list[engine.SessionHit]:
    """Return the sessions that a prompt clearly concerns, with their quotes, or none for a short
    prompt or a slash command.

    Sessions on the branch and files of the `present` work rank higher.
    """
    words = strip_injected(prompt).strip()  # a brief or mail is not the user's own text
    if not _is_searchable(words):
        return []
    for text in _make_queries(words):
        hits = engine.strong_matches(store, index, text, scope, present, _QUOTED_CHARACTERS, known)
        if hits:
            return hits
    return []


def _gather_knowledge(
    store: Store, lineage: tuple[str, ...], delivered: Collection[str]
) -> engine.Knowledge:
    """Return what a running session knows: its latest replies, and the quotes `delivered` to it."""
    places = set()
    for session, _, position in (mark.partition("@") for mark in delivered):
        if position.isdecimal() and (key := sessions.primary_key(store, session)):
            places.add((key, int(position)))
    replies = [
        frozenset(excerpts.to_stems(reply.text[:_MAX_QUERY_LENGTH]))
        for session in lineage[:2]
        for reply in message_ranges.list_latest_replies(store, session, _KNOWN_MESSAGES)
    ]
    return engine.Knowledge(replies, places, _LATER_MARGIN if replies else 0)


def _is_searchable(prompt: str) -> bool:
    """Return whether a prompt has four words or an identifier, and is not a slash command."""
    start = one_line(prompt, _MAX_TYPED_LINE)
    # In a script without spaces, each pair of characters counts as a word.
    words = tokenizer.prepare_text(start, as_query=True).split()
    is_long = len(words) >= _MIN_WORDS or bool(query_parser.parse_query(start).identifiers)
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
    shortened = truncate_middle(prompt, _MAX_QUERY_LENGTH)
    return [typed, shortened] if len(typed) <= _MAX_TYPED_LINE else [shortened]
