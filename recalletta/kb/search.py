"""Finding entries, and other curated texts, by their words.

They are few, so each keeps its stems in its own row and a search reads them all. There is no
index that could lag behind a write or outlive an erasure.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from recalletta.search import index, tokenizer
from recalletta.search.query_parser import Question
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.kb import Entry
from recalletta.store.sessions import Scope

_FORMAT = f"{index.VERSION}:"
_MOST_TERMS = 48
_WINDOW = 1200  # characters of stems; words further apart have little to do with each other
_MOST_OF_IT = 0.7
_HEADING_COUNT = 3
_CONTENDERS = 30


class Fit(NamedTuple):
    """How well a text answers a question."""

    score: float  # from 0 to 1
    share: float  # of the question, held in one place
    subjects: int  # of the question's, held in that place
    named: int  # subjects in its path or heading

    @property
    def is_strong(self) -> bool:
        return self.share >= _MOST_OF_IT or self.named > 1


class Match(NamedTuple):
    entry: Entry
    fit: Fit
    is_strong: bool


def terms(text: str) -> str:
    """The stems of an opening heading, then on a second line those of the whole text."""
    heading = title if f"# {(title := kb.title(text))[:20]}" in text else ""
    return f"{_FORMAT}{_stems(heading)}\n{_stems(text)}"


def _stems(text: str) -> str:
    return f" {' '.join(tokenizer.STEMS.analyze(tokenizer.with_parts(tokenizer.prepare(text))))} "


def entries(store: Store, question: Question, scope: Scope, limit: int) -> list[Match]:
    """The best entries, those that really match first."""
    condition, values = kb.within(scope)
    texts = {}
    for id, path, cached in store.rows(
        f"SELECT id, path, terms FROM entries WHERE {condition}", *values
    ):
        if not (cached and cached.startswith(_FORMAT)):
            cached = terms("".join(e.version.text for e in kb.select(store, "id = ?", id)))
        texts[id] = _stems(path.removesuffix(kb.SUFFIX)) + cached
    found = [
        Match(entry, fit, fit.is_strong and _spells(entry, question.identifiers))
        for id, fit in best(question, texts)[: max(limit, _CONTENDERS)]
        for entry in kb.select(store, "id = ?", id)
    ]
    return sorted(found, key=lambda match: not match.is_strong)[:limit]


def _spells(entry: Entry, identifiers: list[str]) -> bool:
    """Stems lose punctuation, and who asks for POL-358 does not mean POL-35 and 358."""
    text = f"{entry.path}\n{entry.version.text}".lower()
    return not identifiers or any(name.lower() in text for name in identifiers)


def best(question: Question, texts: Mapping[str, str]) -> list[tuple[str, Fit]]:
    """The keys of the texts that hold some of a question, best first. Texts come from `terms`."""
    asked = sorted(question.terms, key=lambda t: (not t.is_subject, -t.count))[:_MOST_TERMS]
    weights = {f" {t.stem} ": t.weight for t in asked}
    subjects = {f" {t.stem} " for t in asked if t.is_subject}
    counts = {stem: {k: n for k, t in texts.items() if (n := t.count(stem))} for stem in weights}
    rarity = {s: w * math.log(2 + len(texts) / (1 + len(counts[s]))) for s, w in weights.items()}

    def weigh(stems: set[str]) -> float:
        return sum(weights[stem] for stem in stems)

    fits = []
    for key, text in texts.items():
        held = {stem for stem in weights if key in counts[stem]}
        if not held or (subjects and subjects.isdisjoint(held)):
            continue
        heading, _, body = text.partition("\n")
        named = {stem for stem in held if stem in heading}
        near = held
        if len(held) > 1 and len(body) > _WINDOW:
            windows = (body[at : at + _WINDOW] for at in range(0, len(body), _WINDOW // 2))
            near = max((named | {s for s in held if s in part} for part in windows), key=weigh)
        damping = 0.6 + 0.4 * len(body) / _WINDOW
        said = {s: counts[s][key] / damping + _HEADING_COUNT * (s in named) for s in held}
        score = sum(rarity[s] * n / (n + 1) for s, n in said.items()) / sum(rarity.values())
        share = weigh(near) / sum(weights.values())
        fit = Fit((score + share) / 2, share, len(near & subjects), len(named & subjects))
        fits.append((key, fit))
    return sorted(fits, key=lambda pair: (not pair[1].is_strong, -pair[1].score))
