"""Searching entries and rules by their words.

They are few, so each entry keeps its stems in its own row and a search reads them all. There is no
index that could lag behind a write or outlive an erasure.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from recalletta.search import index, tokenizer
from recalletta.search.query_parser import ParsedQuery
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow
from recalletta.store.sessions import Scope

_FORMAT = f"{index.VERSION}:"
_MAX_TERMS = 48
_WINDOW = 1200  # characters of stems; words further apart have little to do with each other
_STRONG_COVERAGE = 0.7
_HEADING_WEIGHT = 3
_MIN_CANDIDATES = 30


class Relevance(NamedTuple):
    """How well a text matches a query."""

    score: float  # from 0 to 1
    coverage: float  # of the query's weight that one passage contains
    subjects: int  # how many of the query's subjects that passage contains
    heading_subjects: int  # how many subjects the path or the heading contains

    @property
    def is_strong(self) -> bool:
        """Return whether one passage holds most of the query, or the heading has two of its
        subjects.
        """
        return self.coverage >= _STRONG_COVERAGE or self.heading_subjects > 1


class EntryMatch(NamedTuple):
    """An entry that matches a query. A strong match also contains one of the query's identifiers,
    if it has any.
    """

    entry: EntryRow
    relevance: Relevance
    is_strong: bool


def build_terms(text: str) -> str:
    """Return a text's search terms: its heading's stems, then on a second line all of its stems."""
    title = kb.extract_title(text)
    heading = title if f"# {title[:20]}" in text else ""
    return f"{_FORMAT}{_join_stems(heading)}\n{_join_stems(text)}"


def _join_stems(text: str) -> str:
    """Return a text's word stems as one string, with a space on both sides of each."""
    prepared = tokenizer.append_camel_case_parts(tokenizer.prepare_text(text))
    return f" {' '.join(tokenizer.STEMS.analyze(prepared))} "


def find_entries(store: Store, query: ParsedQuery, scope: Scope, limit: int) -> list[EntryMatch]:
    """Return the entries in scope that best match a query, strong matches first."""
    texts = {}
    for entry_id, path, cached in kb.list_search_terms(store, scope):
        if not (cached and cached.startswith(_FORMAT)):
            current = kb.get(store, entry_id)
            cached = build_terms(current.version.text if current else "")
        texts[entry_id] = _join_stems(path.removesuffix(kb.SUFFIX)) + cached
    found = []
    for entry_id, fit in rank_texts(query, texts)[: max(limit, _MIN_CANDIDATES)]:
        if entry := kb.get(store, entry_id):
            has_name = contains_identifier(f"{entry.path}\n{entry.version.text}", query.identifiers)
            found.append(EntryMatch(entry, fit, fit.is_strong and has_name))
    return sorted(found, key=lambda match: not match.is_strong)[:limit]


def contains_identifier(text: str, identifiers: list[str]) -> bool:
    """Return whether a text contains one of the identifiers literally, or none are given.

    Stems lose punctuation, and a query for POL-358 does not mean POL-35 and 358.
    """
    text = text.lower()
    return not identifiers or any(name.lower() in text for name in identifiers)


def rank_texts(query: ParsedQuery, texts: Mapping[str, str]) -> list[tuple[str, Relevance]]:
    """Return the key and relevance of each text that matches a query, best first.

    The texts must come from `build_terms`.
    """
    query_terms = sorted(query.terms, key=lambda t: (not t.is_subject, -t.count))[:_MAX_TERMS]
    weights = {f" {t.stem} ": t.weight for t in query_terms}
    subjects = {f" {t.stem} " for t in query_terms if t.is_subject}
    counts = {stem: {k: n for k, t in texts.items() if (n := t.count(stem))} for stem in weights}
    idf = {s: w * math.log(2 + len(texts) / (1 + len(counts[s]))) for s, w in weights.items()}

    def weigh(stems: set[str]) -> float:
        """Return the sum of these stems' weights in the query."""
        return sum(weights[stem] for stem in stems)

    fits = []
    for key, text in texts.items():
        present = {stem for stem in weights if key in counts[stem]}
        if not present or (subjects and subjects.isdisjoint(present)):
            continue
        heading, _, body = text.partition("\n")
        in_heading = {stem for stem in present if stem in heading}
        near = present
        if len(present) > 1 and len(body) > _WINDOW:
            windows = (body[at : at + _WINDOW] for at in range(0, len(body), _WINDOW // 2))
            near = max(
                (in_heading | {s for s in present if s in part} for part in windows), key=weigh
            )
        damping = 0.6 + 0.4 * len(body) / _WINDOW
        frequencies = {
            s: counts[s][key] / damping + _HEADING_WEIGHT * (s in in_heading) for s in present
        }
        score = sum(idf[s] * n / (n + 1) for s, n in frequencies.items()) / sum(idf.values())
        coverage = weigh(near) / sum(weights.values())
        fit = Relevance(
            (score + coverage) / 2, coverage, len(near & subjects), len(in_heading & subjects)
        )
        fits.append((key, fit))
    return sorted(fits, key=lambda pair: (not pair[1].is_strong, -pair[1].score))
