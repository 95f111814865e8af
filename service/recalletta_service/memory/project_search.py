"""Search in the rules, entries and sessions of the project that a container is linked to."""

from collections.abc import Iterator
from functools import lru_cache

from recalletta.model import Rule
from recalletta.search import query_parser
from recalletta_service.memory import kb_entries, terms, turns
from recalletta_service.memory.model import HitType, RankedHit
from recalletta_service.storage import Records, session_search, tokenize
from recalletta_service.storage.model import SessionFilter

_MAX_SESSIONS = 5
_MAX_SESSION_WORDS = 6  # each costs a pass over the messages that hold it
_MAX_MESSAGE_LENGTH = 20_000  # characters of a message
_PASSAGE_LENGTH = 400
_MIN_COVERAGE = 0.3  # what a passage must cover of the query if they share only one term


def list_rules(records: Records, project: str) -> list[Rule]:
    """Return a project's active rules, the most recently stated first."""
    return sorted(records.list_active_rules(project), key=lambda rule: -rule.stated_at)


def search(records: Records, project: str, query: str) -> list[RankedHit]:
    """Return the best passage of each of a project's rules, entries and sessions that fits the query."""
    weights = terms.compute_weights(dict.fromkeys(terms.extract(query, as_query=True), 1), 1)
    if not weights:
        return []
    found = []
    for type, id, text in _iter_searchable_texts(records, records.resolve_project(project), query):
        passages = (
            (each, weights.keys() & _extract_terms_cached(each))
            for each in turns.split_chunks(text, _PASSAGE_LENGTH)
        )
        passage, shared_terms = max(
            passages, key=lambda p: terms.compute_coverage(weights, p[1]), default=("", set())
        )
        if (coverage := terms.compute_coverage(weights, shared_terms)) >= _MIN_COVERAGE or len(
            shared_terms
        ) > 1:
            found.append(terms.build_hit(type, id, passage, coverage))
    return found


def _iter_searchable_texts(
    records: Records, project: str, query: str
) -> Iterator[tuple[HitType, str, str]]:
    """Yield the type, id and text of a project's rules, entries and best matching session messages.

    Entries that were published from containers are left out: one container does not read another.
    """
    for rule in list_rules(records, project):
        yield "rule", rule.id, rule.text
    for entry, heads in records.list_current_entries(project, kb_entries.is_published):
        yield "kb", entry.id, "\n".join(version.text for version in heads)
    leading = sorted(
        query_parser.parse_query(query).subjects, key=lambda t: (-t.count, -len(t.word))
    )
    phrases = tokenize.split_query(" ".join(term.word for term in leading[:_MAX_SESSION_WORDS]))
    only = SessionFilter(projects=[project])
    for match in session_search.search(records.db, records.user.id, phrases, only, _MAX_SESSIONS):
        yield "session", match.session.id, match.text[:_MAX_MESSAGE_LENGTH]


@lru_cache(4096)
def _extract_terms_cached(passage: str) -> frozenset[str]:
    """Return the set of a passage's terms. Passages are short, so they can serve as cache keys."""
    return frozenset(terms.extract(passage))
