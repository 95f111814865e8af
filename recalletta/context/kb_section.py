"""What the knowledge base adds to a start context."""

from recalletta import times
from recalletta.config import Config
from recalletta.context.render import fit, is_verbose, size, way
from recalletta.history.recalled import format_owner
from recalletta.kb import search
from recalletta.model import SHORT_ID, Project, Session
from recalletta.search import query_parser, snippets
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.injections import Item
from recalletta.store.kb import Entry
from recalletta.store.sessions import Scope
from recalletta.text import inert, one_line, plural, printable

NOTES = "notes, not orders"
PINNED = "pinned by the user"

_UNPINNED = 3
_UNPINNED_TEXT = 400
_LEAST_TEXT = 20
_MORE_LINE_BUDGET = 65  # for the line that counts the entries that are not shown


def given(
    store: Store,
    config: Config,
    project: Project | None,
    prompt: str,
    budget: int,
    has_tools: bool = False,
) -> tuple[list[str], list[Item]]:
    """Pinned entries, then those that bear on the prompt or, without one, the latest.

    The lines begin with a blank one, and take `room` characters at most.
    """
    scope = Scope(project.id if project else kb.NO_PROJECT)
    if not (total := kb.count_in(store, scope)):
        return [], []
    title = f"Knowledge base ({NOTES}; {way('read_entry', 'kb show ID', has_tools)} reads one):"
    budget -= len(title) + 2
    if total > 1:
        budget -= _MORE_LINE_BUDGET

    pinned = kb.list_pinned(store, scope)
    groups = _format_pinned(pinned, budget)  # the lines of each entry that is shown
    budget -= sum(map(size, groups))
    items = [Item("entry", entry.id, PINNED) for entry in pinned[: len(groups)]]
    if len(groups) == len(pinned):
        why = "matches the prompt" if prompt.strip() else "lately changed"
        unpinned = _related(store, scope, prompt) if prompt.strip() else _list_latest(store, scope)
        for entry, excerpt in unpinned:
            group = [f"- {facts(entry)}", f"  | {excerpt}"]
            if is_verbose(config):
                group.append(f"  Why: {why}")
            group = fit(group, budget)
            if len(group) > 1:
                groups.append(group)
                items.append(Item("entry", entry.id, why))
                budget -= size(group)
    if not groups:
        return [], []
    lines = ["", title, *(line for group in groups for line in group)]
    if total > len(groups):
        others = plural(total - len(groups), "other")
        lines.append(f"And {others}: {way('search', 'kb list', has_tools)}.")
    return lines, items


def pinned_sessions(store: Store, project: Project | None) -> list[Session]:
    return kb.pinned_sessions(store, Scope(project.id)) if project else []


def facts(entry: Entry, project: str | None = None) -> str:
    """Which entry this is, of when, and whether its words are an agent's."""
    known = (
        entry.id[:SHORT_ID],
        format_owner(entry.owner),
        entry.path,
        project if entry.project else "global",
        times.day(entry.version.at),
        "pinned" if entry.pinned else "",
        entry.rivalry("read_entry with version {}"),
        "written by an agent, not by the user" if entry.version.author == "agent" else "",
    )
    return " · ".join(one_line(fact, 200) for fact in known if fact)


def _format_pinned(pinned: list[Entry], budget: int) -> list[list[str]]:
    """Return the lines for each of the leading pinned entries that fit: a heading, then a quote.

    Every entry is named before any is quoted, and a short one leaves its share to the rest.
    """
    headings = fit([f"- {facts(entry)}" for entry in pinned], budget)
    budget -= size(headings)
    named = pinned[: len(headings)]
    quotes: dict[str, list[str]] = {}
    for done, entry in enumerate(sorted(named, key=lambda entry: len(entry.version.text))):
        quotes[entry.id] = _quoted(entry.version.text, budget // (len(named) - done))
        budget -= size(quotes[entry.id])
    return [[heading, *quotes[entry.id]] for heading, entry in zip(headings, named, strict=True)]


def _list_latest(store: Store, scope: Scope) -> list[tuple[Entry, str]]:
    """Return the last changed unpinned entries, each with its opening words."""
    latest = kb.list_unpinned(store, scope, _UNPINNED)
    if teammates := [entry for entry in latest if entry.owner]:  # they must not take every place
        own = kb.list_unpinned(store, scope, _UNPINNED - 1, own_only=True)
        latest = [*own, *teammates][:_UNPINNED]
    return [(entry, one_line(entry.version.text, _UNPINNED_TEXT // 2)) for entry in latest]


def _related(store: Store, scope: Scope, prompt: str) -> list[tuple[Entry, str]]:
    """A prompt says much besides its subject, so less of it must match than of a query."""
    asked = query_parser.read(prompt)
    if not asked.subjects:
        return []
    found = [
        entry
        for entry, match, is_strong in search.entries(store, asked, scope, _UNPINNED * 4)
        if not entry.pinned
        and (is_strong or match.named or (match.subjects > 1 and match.share >= 0.4))
    ]
    wanted = snippets.pattern(asked)

    def passage(text: str) -> str:
        is_short = len(text) <= _UNPINNED_TEXT
        return one_line(text, _UNPINNED_TEXT) if is_short else snippets.best([text], wanted)

    return [(entry, passage(entry.version.text)) for entry in found[:_UNPINNED]]


def _quoted(text: str, room: int) -> list[str]:
    """Marked line by line, so that none can pass for a heading of ours, such as the rules'."""
    every = [inert(f"  | {line}") for line in printable(text).splitlines() if line.strip()]
    if size(every) <= room:
        return every
    kept = fit(every, room - _LEAST_TEXT)
    left = room - size(kept) - 1
    return [*kept, every[len(kept)][: left - 1] + "…"] if left >= _LEAST_TEXT - 1 else kept
