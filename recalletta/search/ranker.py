"""Ranks sessions for a query: by words first, then by meaning, recency and the present work."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import tantivy
from tantivy import Query

from recalletta.model import Session
from recalletta.search import passages, queries, term_counts
from recalletta.search.boosts import WorkContext
from recalletta.search.query_parser import ParsedQuery, Term
from recalletta.store import search_queries, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

if TYPE_CHECKING:
    from recalletta.search.embeddings.search import SemanticMatches

_PASSAGES = 200  # in one page of results
_PASSAGE_WEIGHTS = (1.0, 0.5, 0.3)  # of a session's three best passages of conversation
_LENGTH_POWER = 0.12  # a long session has more chances to match by accident
_EXACT_CHECKS = 6  # passages of conversation, and as many of tool traffic
_EXACT_FACTOR = 2.0
_CONTENDERS = 60  # sessions taken from each page
_LATEST = 12  # recent sessions that are considered however weakly they match
_STALE = 0.1  # the recency below which a session is not recent
_FRESH_WEIGHT = 0.7  # where the best match by words has 1
_MARGIN = 0.01
_TRUST_PER_WORD = 0.3


class PassageMatch(NamedTuple):
    """A passage that matched, with its score."""

    score: float
    session: int  # its row key
    first: int  # the number of the message that the passage starts in
    is_tool: bool
    is_exact: bool = False  # it has all the query's identifiers, punctuation included

    @property
    def place(self) -> tuple[int, int, bool]:
        """Return what tells this passage from most others: its session, first message and kind."""
        return self.session, self.first, self.is_tool

    def texts(self, store: Store) -> Iterator[str]:
        """Return the texts of the messages that the passage was cut from."""
        return passages.passage_texts(store, self.session, self.first, self.is_tool)


@dataclass
class RankedSession:
    """A session with its matching passages and its score."""

    session: Session
    # Best first, and including those of its subagents.
    matches: list[PassageMatch] = field(default_factory=list)
    size: int = 0  # passages of conversation
    is_complete: bool = False  # one passage holds every subject of the query
    has_rare_word: bool = False  # see `idf.find_rare_terms`
    score: float = 0.0
    word_score: float = 0.0  # by words alone; the best session has 1
    relevance: float = 0.0  # what its excerpts gain from it: mostly `word_score`
    excerpt: str = ""  # set if it matches by meaning alone, so that `matches` is empty

    @property
    def is_exact(self) -> bool:
        """Return whether a matching passage has all the query's identifiers exactly."""
        return any(found.is_exact for found in self.matches)

    @property
    def session_keys(self) -> set[int]:
        """Return the row keys of the sessions with a matching passage: this one, or its subagents."""
        return {found.session for found in self.matches}

    def texts(self, store: Store) -> Iterable[str]:
        """Return the texts to take a snippet from: those of the best passage, or else the excerpt."""
        return self.matches[0].texts(store) if self.matches else [self.excerpt]


class Ranking(NamedTuple):
    """The sessions that match a query, best first, and the importance of each of its stems."""

    sessions: list[RankedSession]
    weights: dict[str, float]
    rare: list[Term]  # see `idf.find_rare_terms`


def rank_sessions(
    store: Store,
    searcher: tantivy.Searcher,
    parsed: ParsedQuery,
    scope: Scope,
    limit: int,
    present: WorkContext,
    semantic: "SemanticMatches | None" = None,
) -> Ranking:
    """Return up to `limit` sessions in scope for a query, best first.

    Scores by words are combined with meaning, if given, and boosted by recency and by the branch
    and files in `present`. A rare word, or an exact or complete match, is then lifted above partial ones.
    """
    matching = queries.build_scoring_queries(searcher, parsed, scope.project)
    ranked = _score_by_words(store, searcher, parsed, matching, scope, limit, present)
    closest = max(ranked, key=lambda entry: entry.score, default=None)
    if semantic:
        weight = (
            _word_score_weight(searcher, parsed, closest) if closest and semantic.is_plain else 1
        )
        _add_semantic_scores(store, ranked, semantic, weight)
    for entry in ranked:
        entry.score *= 1 + present.overlap_boost(store, entry.session)
        entry.score += _FRESH_WEIGHT * present.recency(entry.session)
    if semantic and closest and closest.is_exact:
        _lift_above([closest], (entry for entry in ranked if not entry.matches))
    if rare := [entry for entry in ranked if entry.has_rare_word]:
        best = max(rare, key=lambda entry: entry.score)
        best.word_score = 1
        _lift_above([best], (e for e in ranked if e.matches and not e.has_rare_word))
    # However old it is, a match of the whole query stays above those of a part.
    if exact := [entry for entry in ranked if entry.is_exact and entry.is_complete]:
        _lift_above(
            exact, (entry for entry in ranked if not (entry.is_exact and entry.is_complete))
        )
    elif closest and closest.is_complete:
        _lift_above([closest], (entry for entry in ranked if not entry.is_complete))
    ranked.sort(key=lambda entry: (-entry.score, -entry.session.updated_at))
    for entry in ranked:
        entry.relevance = (2 * entry.word_score + entry.score / (ranked[0].score or 1)) / 3
    return Ranking(ranked, matching.weights, matching.rare)


def _word_score_weight(
    searcher: tantivy.Searcher, parsed: ParsedQuery, closest: RankedSession
) -> float:
    """Return how much scores by words count against meaning, from 0 to 1.

    It is low if `closest`, the best match by words, has few of the query's terms, which it may
    share by chance.
    """
    if closest.is_complete:
        return 1
    options = [
        queries.any_of(
            [queries.term_query("said", term.stem), queries.term_query("tools", term.word)]
        )
        for term in parsed.terms[: term_counts.MAX_OPTIONS]
    ]
    matched = (
        bits.bit_count()
        for _, bits in term_counts.match_masks(searcher, options, closest.session_keys)
    )
    return min(1, _TRUST_PER_WORD * max(matched, default=1))


def _add_semantic_scores(
    store: Store, ranked: list[RankedSession], semantic: "SemanticMatches", word_weight: float
) -> None:
    """Add similarity of meaning to the scores in `ranked`, and append sessions that only it finds.

    Scores by words are multiplied by `word_weight` first. Afterwards the best score is 1 again.
    """
    by_words = {entry.session.id for entry in ranked}
    known = sorted(semantic.gains[session] for session in by_words & semantic.gains.keys())
    median = known[len(known) // 2] if known else 0  # for a session that is yet to be embedded
    for key, excerpt in semantic.matches.items():
        if key not in by_words and (session := sessions.get(store, key)):
            ranked.append(RankedSession(session, excerpt=excerpt))
    for entry in ranked:
        entry.score = word_weight * entry.score + semantic.gains.get(entry.session.id, median)
    _normalise_scores(ranked)


def _normalise_scores(ranked: Collection[RankedSession]) -> None:
    """Scale the sessions' scores in place so that the best is 1."""
    best = max((entry.score for entry in ranked), default=0)
    for entry in ranked:
        entry.score /= best or 1


def _lift_above(entries: list[RankedSession], others: Iterable[RankedSession]) -> None:
    """Raise the scores of `entries` by one amount, just enough for all to outrank the `others`."""
    floor = max((other.score for other in others), default=0) + _MARGIN
    shortfall = max(0, floor - min(entry.score for entry in entries))
    for entry in entries:
        entry.score += shortfall


def _score_by_words(
    store: Store,
    searcher: tantivy.Searcher,
    parsed: ParsedQuery,
    matching: queries.ScoringQueries,
    scope: Scope,
    limit: int,
    present: WorkContext,
) -> list[RankedSession]:
    """Return the sessions in scope that match a query's words, unsorted, with the best scoring 1.

    A session scores by its best few passages, less a little for its length. A subagent's passages
    count for the session that started it. `limit` only says when to stop looking, so more may be
    returned. `present` only adds recent sessions that match weakly, and boosts nothing.
    """
    conversation, tools, rough = (
        queries.limit_to_scope(store, scope, query)
        for query in (matching.conversation, matching.tools, matching.rough)
    )
    ranked: dict[str, RankedSession] = {}
    top_level: dict[int, Session] = {}

    def credit(page: list[PassageMatch]) -> list[int]:
        """Add the passages of the page's leading sessions to `ranked`, and return their keys."""
        keys = [*dict.fromkeys(found.session for found in page)][: max(_CONTENDERS, limit * 2)]
        top_level.update(search_queries.top_level_sessions(store, keys))
        for found in page:
            if (session := top_level.get(found.session)) and scope.is_visible(session):
                ranked.setdefault(session.id, RankedSession(session)).matches.append(found)
        return keys

    size = max(_PASSAGES, limit * 4)
    seen: set[int] = set()
    while True:
        # One enormous session can fill a whole page, so the next page leaves out those seen.
        unless = [queries.in_sessions(seen)] if seen else []
        pages = [
            search_passages(searcher, queries.with_filters(q, unless=unless), size)
            for q in (conversation, tools)
        ]
        checked = (_boost_exact_identifiers(store, page, parsed.identifiers) for page in pages)
        page = sorted(chain(*checked), reverse=True)
        seen.update(credit(page))
        is_exhausted = max(map(len, pages)) < size and all(found.session in seen for found in page)
        if is_exhausted or len(ranked) >= limit:
            break
    if not is_exhausted and present.now is not None:
        # The latest sessions may win on a match too weak for those pages.
        latest = sessions.list_newest(store, scope, _LATEST, "updated_at")
        fresh = (session for session in latest if present.recency(session) > _STALE)
        if keys := {sessions.primary_key(store, session.id) or 0 for session in fresh} - seen:
            credit(
                search_passages(
                    searcher, queries.with_filters(rough, queries.in_sessions(keys)), size
                )
            )

    if rare := matching.rare:
        with_rare = queries.with_filters(
            queries.any_of([conversation, tools]), queries.any_term_query(rare)
        )
        page = search_passages(searcher, with_rare, size)
        places = {found.place for found in page}
        known = {found.place for entry in ranked.values() for found in entry.matches}
        credit([found for found in page if found.place not in known])
        for entry in ranked.values():
            entry.has_rare_word = any(found.place in places for found in entry.matches)
            entry.matches.sort(key=lambda found: found.place not in places)

    sizes = term_counts.session_sizes(searcher, top_level)
    complete = term_counts.count_matches(searcher, queries.all_subjects_query(parsed), top_level)
    for entry in ranked.values():
        entry.is_complete = not entry.session_keys.isdisjoint(complete)
        entry.size = sum(sizes.get(key, 0) for key in entry.session_keys)
        scores = (found.score for found in entry.matches if not found.is_tool)
        total = sum(w * score for w, score in zip(_PASSAGE_WEIGHTS, scores, strict=False))
        total += next((found.score for found in entry.matches if found.is_tool), 0)
        entry.score = total / (1 + entry.size) ** _LENGTH_POWER
    _normalise_scores(ranked.values())
    for entry in ranked.values():
        entry.word_score = entry.score
    return list(ranked.values())


def search_passages(searcher: tantivy.Searcher, query: Query, size: int) -> list[PassageMatch]:
    """Return the `size` passages that best match a tantivy query, best first."""
    hits = searcher.search(query, size, count=False).hits
    addresses = [address for _, address in hits]
    columns = (searcher.fast_field_values(n, addresses) for n in ("session", "first", "is_tool"))
    return [
        PassageMatch(score, int(session or 0), int(first or 0), bool(is_tool))
        for (score, _), session, first, is_tool in zip(hits, *columns, strict=True)
    ]


def _boost_exact_identifiers(
    store: Store, page: list[PassageMatch], identifiers: list[str]
) -> list[PassageMatch]:
    """Return the matches, with the first six boosted up to twofold for exact identifiers.

    One that has them all is flagged `is_exact`. The index drops punctuation, so those passages are
    read from the store.
    """
    if not identifiers:
        return page
    checked = []
    for found in page[:_EXACT_CHECKS]:
        text = "\n".join(found.texts(store)).lower()
        share = sum(name.lower() in text for name in identifiers) / len(identifiers)
        score = found.score * (1 + share * (_EXACT_FACTOR - 1))
        checked.append(found._replace(score=score, is_exact=share == 1))
    return checked + page[_EXACT_CHECKS:]
