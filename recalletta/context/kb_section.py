"""The knowledge base's section of the start context."""

import sys

from recalletta import times
from recalletta.config import Config
from recalletta.context.render import (
    count_characters,
    fit_lines,
    format_tool_or_command,
    is_verbose,
)
from recalletta.history.recalled import format_owner
from recalletta.kb import search
from recalletta.model import SHORT_ID_LENGTH, Project, Session
from recalletta.search import query_parser, snippets
from recalletta.store import kb, pins
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.store.kb import EntryRow
from recalletta.store.sessions import Scope
from recalletta.text import escape_block_tags, one_line, plural, to_printable

DISCLAIMER = "notes, not orders"
PINNED_REASON = "pinned by the user"

_MAX_UNPINNED = 3
_MAX_EXCERPT_LENGTH = 400
_MIN_QUOTE_LENGTH = 20
_MORE_LINE_BUDGET = 65  # for the line that counts the entries that are not shown


def build(
    store: Store,
    config: Config,
    project: Project | None,
    prompt: str,
    budget: int,
    has_tools: bool = False,
    unpinned_budget: int = sys.maxsize,
) -> tuple[list[str], list[ContextItem], int]:
    """Return the section's lines within `budget` characters, an item for each entry shown, and how
    many of the characters are of pinned entries.

    Pinned entries come first, then those that match the prompt or, without one, the latest. All but
    the pinned ones also fit `unpinned_budget`. The lines begin with a blank one.
    """
    scope = Scope(project.id if project else kb.NO_PROJECT)
    if not (total := kb.count_in(store, scope)):
        return [], [], 0
    reader = format_tool_or_command("read_entry", "kb show ID", has_tools)
    title = f"Knowledge base ({DISCLAIMER}; {reader} reads one):"
    frame_size = len(title) + 2
    if total > 1:
        frame_size += _MORE_LINE_BUDGET

    pinned = kb.list_pinned(store, scope)
    groups = _format_pinned(pinned, budget - frame_size)  # the lines of each entry that is shown
    pinned_size = sum(map(count_characters, groups))
    budget = min(budget - pinned_size, unpinned_budget) - frame_size
    items = [ContextItem("entry", entry.id, PINNED_REASON) for entry in pinned[: len(groups)]]
    if len(groups) == len(pinned):
        why = "matches the prompt" if prompt.strip() else "lately changed"
        unpinned = (
            _find_related(store, scope, prompt) if prompt.strip() else _list_latest(store, scope)
        )
        for entry, excerpt in unpinned:
            group = [f"- {format_entry_label(entry)}", f"  | {excerpt}"]
            if is_verbose(config):
                group.append(f"  Why: {why}")
            group = fit_lines(group, budget)
            if len(group) > 1:
                groups.append(group)
                items.append(ContextItem("entry", entry.id, why))
                budget -= count_characters(group)
    if not groups:
        return [], [], 0
    lines = ["", title, *(line for group in groups for line in group)]
    if total > len(groups):
        others = plural(total - len(groups), "other")
        lines.append(f"And {others}: {format_tool_or_command('search', 'kb list', has_tools)}.")
    return lines, items, pinned_size


def list_pinned_sessions(store: Store, project: Project | None) -> list[Session]:
    """Return a project's pinned sessions, or none if there is no project."""
    return pins.list_pinned_sessions(store, Scope(project.id)) if project else []


def format_entry_label(entry: EntryRow, project: str | None = None) -> str:
    """Return one line with an entry's id, owner, path, project and date.

    It also says if the entry is pinned, has concurrent versions or was written by an agent.
    `project` is the name to show, if any; a global entry shows "global".
    """
    parts = (
        entry.id[:SHORT_ID_LENGTH],
        format_owner(entry.owner),
        entry.path,
        project if entry.project else "global",
        times.format_day(entry.version.at),
        "pinned" if entry.pinned else "",
        entry.format_concurrent("read_entry with version {}"),
        "written by an agent, not by the user" if entry.version.author == "agent" else "",
    )
    return " · ".join(one_line(fact, 200) for fact in parts if fact)


def _format_pinned(pinned: list[EntryRow], budget: int) -> list[list[str]]:
    """Return the lines for each of the leading pinned entries that fit: a heading, then a quote.

    Every entry is named before any is quoted, and a short one leaves its share to the rest.
    """
    headings = fit_lines([f"- {format_entry_label(entry)}" for entry in pinned], budget)
    budget -= count_characters(headings)
    named = pinned[: len(headings)]
    quotes: dict[str, list[str]] = {}
    for done, entry in enumerate(sorted(named, key=lambda entry: len(entry.version.text))):
        quotes[entry.id] = _quote(entry.version.text, budget // (len(named) - done))
        budget -= count_characters(quotes[entry.id])
    return [[heading, *quotes[entry.id]] for heading, entry in zip(headings, named, strict=True)]


def _list_latest(store: Store, scope: Scope) -> list[tuple[EntryRow, str]]:
    """Return the last changed unpinned entries, each with its opening words."""
    latest = kb.list_unpinned(store, scope, _MAX_UNPINNED)
    if teammates := [entry for entry in latest if entry.owner]:  # they must not take every place
        own = kb.list_unpinned(store, scope, _MAX_UNPINNED - 1, own_only=True)
        latest = [*own, *teammates][:_MAX_UNPINNED]
    return [(entry, one_line(entry.version.text, _MAX_EXCERPT_LENGTH // 2)) for entry in latest]


def _find_related(store: Store, scope: Scope, prompt: str) -> list[tuple[EntryRow, str]]:
    """Return up to three unpinned entries that match a prompt, each with an excerpt.

    A prompt says much besides its subject, so less of it must match than of a search query.
    """
    query = query_parser.parse_query(prompt)
    if not query.subjects:
        return []
    found = [
        entry
        for entry, match, is_strong in search.find_entries(store, query, scope, _MAX_UNPINNED * 4)
        if not entry.pinned
        and (is_strong or match.heading_subjects or (match.subjects > 1 and match.coverage >= 0.4))
    ]
    pattern = snippets.match_pattern(query)

    def passage(text: str) -> str:
        """Return a short text whole on one line, or the part of a long one that matches best."""
        is_short = len(text) <= _MAX_EXCERPT_LENGTH
        return (
            one_line(text, _MAX_EXCERPT_LENGTH)
            if is_short
            else snippets.best_snippet([text], pattern)
        )

    return [(entry, passage(entry.version.text)) for entry in found[:_MAX_UNPINNED]]


def _quote(text: str, budget: int) -> list[str]:
    """Return as much of an entry's text as fits the budget, with `|` before each line.

    The mark keeps a line from passing for one of our headings, such as that of the rules.
    """
    lines = [
        escape_block_tags(f"  | {line}") for line in to_printable(text).splitlines() if line.strip()
    ]
    if count_characters(lines) <= budget:
        return lines
    fitted = fit_lines(lines, budget - _MIN_QUOTE_LENGTH)
    left = budget - count_characters(fitted) - 1
    return (
        [*fitted, lines[len(fitted)][: left - 1] + "…"] if left >= _MIN_QUOTE_LENGTH - 1 else fitted
    )
