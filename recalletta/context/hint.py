"""The "worked on this before" hint that may come with a prompt."""

import re
from collections.abc import Collection

from recalletta import git
from recalletta.config import Config
from recalletta.context import render, rules
from recalletta.context.render import Context
from recalletta.history import freshness
from recalletta.history.recalled import RecalledSession
from recalletta.search import engine, query_parser, tokenizer
from recalletta.search.boosts import WorkContext
from recalletta.search.index import Index
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import one_line, strip_injected, truncate_middle, wrap_in_block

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
    """Return the "worked on this before" hint, or None unless a past session of this project
    clearly matches the prompt.

    `lineage` holds the ids of the running session and those that it was forked from. They are left
    out, as are the sessions already `delivered` to it. `has_tools` says that the agent has our MCP
    tools.
    """
    place = projects.inspect_folder(config, cwd)
    if not (project := projects.find_for_folder(store, place)):
        return None
    # Both are at hand without running git, which a prompt must not wait for.
    branch = git.current_branch(place.checkout) if place.checkout else None
    files = frozenset(path for own in lineage for path in sessions.touched_files(store, own))
    scope = visibility.agent_project_scope(store, config, project, lineage)
    hits = find_matches(store, index, prompt, scope, WorkContext(branch=branch, files=files))
    fresh = [hit for hit in hits if hit.session.id not in delivered]
    if not fresh:
        return None
    lines = render.format_preamble(config, place)
    lines.append(f"Worked on this before ({render.format_history_disclaimer(has_tools)}):")
    recalled = [RecalledSession(hit.session, "matches this prompt", hit.snippet) for hit in fresh]
    for entry in freshness.add_warnings(store, place.checkout, recalled):
        described = render.format_session_briefly(store, config, entry)
        lines += rules.cut_withdrawn_rules(store, project.id, [entry.session.id], described)
    items = tuple(entry.item for entry in recalled)
    return Context(wrap_in_block("\n".join(lines)), [hit.session for hit in fresh], items)


def find_matches(
    store: Store, index: Index, prompt: str, scope: Scope, present: WorkContext
) -> list[engine.SessionHit]:
    """Return up to three sessions that a prompt clearly concerns, or none for a short prompt or a
    slash command.

    Sessions on the branch and files of the `present` work rank higher.
    """
    words = strip_injected(prompt).strip()  # a brief or mail is not the user's own text
    if not _is_searchable(words):
        return []
    for text in _make_queries(words):
        if hits := engine.strong_matches(store, index, text, scope, _MAX_HITS, present):
            return hits
    return []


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
