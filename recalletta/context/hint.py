"""The "worked on this before" hint that may come with a prompt."""

import re
from collections.abc import Collection

from recalletta.config import Config
from recalletta.context import listing
from recalletta.context.listing import Context, Recalled
from recalletta.search import analysis, engine, question, snippets
from recalletta.search.index import Index
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import block, one_line

_HITS = 3
_FEWEST_WORDS = 4
_SLASH_COMMAND = re.compile(r"\s*/[\w:-]+(\s|$)")


def build(
    store: Store,
    index: Index,
    config: Config,
    cwd: str,
    prompt: str,
    running: tuple[str, ...] = (),
    told: Collection[str] = (),
) -> Context | None:
    """None unless past work in this project clearly matches, and has not been mentioned yet."""
    if not _has_a_subject(prompt):
        return None
    where = projects.place(config, cwd)
    if not (project := projects.at(store, where)):
        return None
    hits = engine.search(store, index, prompt, Scope(project.id, without=running), _HITS)
    fresh = [hit for hit in hits if _is_strong(hit, prompt) and hit.session.id not in told]
    if not fresh:
        return None
    lines = listing.preamble(config, where)
    lines.append(f"Worked on this before ({listing.HISTORY}):")
    for hit in fresh:
        entry = Recalled(hit.session, "matches this prompt", hit.snippet)
        lines += listing.briefly(config, entry)
    return Context(block("\n".join(lines)), [hit.session for hit in fresh])


def _has_a_subject(prompt: str) -> bool:
    if _SLASH_COMMAND.match(prompt):
        return False
    start = one_line(prompt, 200)
    # A script without spaces counts by its pairs of characters.
    words = analysis.prepare(start, as_query=True).split()
    return len(words) >= _FEWEST_WORDS or bool(question.read(start).identifiers)


def _is_strong(hit: engine.Hit, prompt: str) -> bool:
    asked = question.read(prompt)
    found = set(snippets.pattern(asked).findall(hit.snippet.lower()))
    is_exact = any(name.lower() in found for name in asked.identifiers)
    return is_exact or len(found) >= max(2, min(4, len(asked.terms) / 2))
