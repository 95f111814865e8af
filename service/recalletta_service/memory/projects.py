"""What an assistant finds in the project that its container is linked to."""

from collections.abc import Iterator
from functools import lru_cache

from recalletta.model import Rule
from recalletta.search import query_parser
from recalletta_service.memory import kb_entries, terms, turns
from recalletta_service.memory.model import HitType, Match
from recalletta_service.model import Filters
from recalletta_service.storage import Records, session_search, tokenize

_SESSIONS = 5
_SESSION_WORDS = 6  # each costs a pass over the messages that hold it
_READ = 20_000  # characters of a message
_PASSAGE = 400
_LEAST_SHARE = 0.3  # with one word in common, a passage needs to hold this much of the query


def rules(records: Records, project: str) -> list[Rule]:
    return sorted(records.active_rules(project), key=lambda rule: -rule.stated_at)


def search(records: Records, project: str, query: str) -> list[Match]:
    weights = terms.weights(dict.fromkeys(terms.of(query, as_query=True), 1), 1)
    found = []
    for type, id, text in _texts(records, records.survivor(project), query) if weights else ():
        passages = ((each, weights.keys() & _terms(each)) for each in turns.chunks(text, _PASSAGE))
        passage, held = max(passages, key=lambda p: terms.share(weights, p[1]), default=("", set()))
        if (share := terms.share(weights, held)) >= _LEAST_SHARE or len(held) > 1:
            found.append(terms.match(type, id, passage, share))
    return found


def _texts(records: Records, project: str, query: str) -> Iterator[tuple[HitType, str, str]]:
    """Entries made from containers are left out: one container does not read another."""
    for rule in rules(records, project):
        yield "rule", rule.id, rule.text
    for entry, heads in records.current_entries(project, kb_entries.is_published):
        yield "kb", entry.id, "\n".join(version.text for version in heads)
    leading = sorted(query_parser.read(query).subjects, key=lambda t: (-t.count, -len(t.word)))
    phrases = tokenize.phrases(" ".join(term.word for term in leading[:_SESSION_WORDS]))
    only = Filters(projects=[project])
    for match in session_search.search(records.db, records.user.id, phrases, only, _SESSIONS):
        yield "session", match.session.id, match.text[:_READ]


@lru_cache(4096)
def _terms(passage: str) -> frozenset[str]:
    """Remembered by the passage, whose length has a limit."""
    return frozenset(terms.of(passage))
