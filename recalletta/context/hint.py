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

_HITS = 3
_FEWEST_WORDS = 4
_PASTE = 1000  # characters
_TYPED_LINE = 300
_MOST_READ = 2000
_SLASH_COMMAND = re.compile(r"\s*/[\w:-]+(\s|$)")


def build(
    store: Store,
    index: Index,
    config: Config,
    cwd: str,
    prompt: str,
    running: tuple[str, ...] = (),
    told: Collection[str] = (),
    has_tools: bool = False,
) -> Context | None:
    """None unless past work in this project clearly matches, and has not been mentioned yet."""
    where = projects.place(config, cwd)
    if not (project := projects.at(store, where)):
        return None
    # Both are at hand without running git, which a prompt must not wait for.
    branch = git.branch(where.checkout) if where.checkout else None
    files = frozenset(path for own in running for path in sessions.touched_files(store, own))
    scope = visibility.in_project(store, config, project, running)
    hits = matches(store, index, prompt, scope, Present(branch=branch, files=files))
    fresh = [hit for hit in hits if hit.session.id not in told]
    if not fresh:
        return None
    lines = render.preamble(config, where)
    lines.append(f"Worked on this before ({render.history(has_tools)}):")
    recalled = [Recalled(hit.session, "matches this prompt", hit.snippet) for hit in fresh]
    for entry in freshness.noted(store, where.checkout, recalled):
        described = render.briefly(config, entry)
        lines += rules.without_withdrawn(store, project.id, [entry.session.id], described)
    items = tuple(entry.item for entry in recalled)
    return Context(block("\n".join(lines)), [hit.session for hit in fresh], items)


def matches(
    store: Store, index: Index, prompt: str, scope: Scope, present: Present
) -> list[engine.Hit]:
    """The sessions that a prompt clearly concerns."""
    words = without_ours(prompt).strip()  # a brief or a message, not the user's
    for text in _readings(words) if _may_have_a_subject(words) else ():
        if hits := engine.strong_matches(store, index, text, scope, _HITS, present):
            return hits
    return []


def _may_have_a_subject(prompt: str) -> bool:
    start = one_line(prompt, _TYPED_LINE)
    words = tokenizer.prepare(start, as_query=True).split()  # or pairs, in a script without spaces
    is_long = len(words) >= _FEWEST_WORDS or bool(query_parser.read(start).identifiers)
    return is_long and not _SLASH_COMMAND.match(prompt)


def _readings(prompt: str) -> list[str]:
    """With a long paste, first the line that was typed above or below it."""
    if len(prompt) < _PASTE:
        return [prompt]
    first, last = prompt.partition("\n")[0], prompt.rpartition("\n")[2]
    typed = last if last.endswith("?") else first
    return [typed] * (len(typed) <= _TYPED_LINE) + [head_and_tail(prompt, _MOST_READ)]
