"""The terms under which a text is indexed, and the score of a text for a query."""

import math
from collections.abc import Iterable, Mapping

from recalletta.rules.nlp.patterns import word_set
from recalletta.search import tokenizer
from recalletta.search.stopwords import IRREGULAR_FORMS, STOP_WORDS
from recalletta_service.memory.model import Hit, HitType, RankedHit
from recalletta_service.storage.memories import Kind

_IGNORED_WORDS = STOP_WORDS | word_set("""
    user owner yang dan di ke dari ini itu aku saya gue kamu apa siapa mana adalah untuk dengan ya
""")
_SYNONYMS = {
    "favourit": "favorit",
    "colour": "color",
    "call": "name",
    "old": "age",
    "allerg": "allergi",
    "tinggal": "live",
    "kerja": "work",
    "bekerja": "work",
}
# Stems that frame a question, and that its answer need not repeat.
_FRAMING = """
    use like prefer love enjoy know remember tell say mention kind type sort thing anything something
    now currently usually many much often long time day date city place company get make take need want
"""
_LIGHT = frozenset(tokenizer.STEMS.analyze(_FRAMING))
_LIGHT_WEIGHT = 0.1


def extract(text: str, *, as_query: bool = False) -> list[str]:
    """Return a text's distinct stems in order, without stop words and with synonyms unified.

    Pass `as_query` to tokenize a search query instead of a text to index. Changing this function
    needs a migration that indexes everything again.
    """
    prepared = tokenizer.append_camel_case_parts(tokenizer.prepare_text(text, as_query=as_query))
    tokens = zip(tokenizer.WORDS.analyze(prepared), tokenizer.STEMS.analyze(prepared), strict=True)
    stems = (
        IRREGULAR_FORMS.get(stem, [stem])[0] for word, stem in tokens if word not in _IGNORED_WORDS
    )
    return list(dict.fromkeys(_SYNONYMS.get(stem, stem) for stem in stems))


def compute_weights(counts: Mapping[str, int], total: int) -> dict[str, float]:
    """Return a weight for each term: higher if it is rare, and low if it only frames a question.

    `counts` says how many of `total` texts have each term.
    """
    return {
        term: math.log(2 + total / max(count, 1)) * (_LIGHT_WEIGHT if term in _LIGHT else 1)
        for term, count in counts.items()
    }


def compute_coverage(weights: Mapping[str, float], text_terms: Iterable[str]) -> float:
    """Return the part of a query's total weight, from 0 to 1, that a text's terms account for."""
    return sum(weights.get(term, 0) for term in text_terms) / sum(weights.values())


def build_hit(
    type: HitType, id: str, text: str, coverage: float, kind: Kind | None = None
) -> RankedHit:
    """Return a hit that is scored by its coverage of the query, with a bonus for a short text."""
    score = coverage * (0.7 + 0.3 / (1 + len(text) / 200))
    return RankedHit(Hit(type, id, text, float(f"{score:.4g}"), kind), coverage)
