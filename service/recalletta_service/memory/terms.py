"""The words by which a text is found, and how well a text fits a query."""

import math
from collections.abc import Iterable, Mapping

from recalletta.rules.nlp.patterns import words
from recalletta.search import tokenizer
from recalletta.search.stopwords import FORMS, STOP_WORDS
from recalletta_service.memory.model import Hit, HitType, Match
from recalletta_service.storage.memories import Kind

_LEFT_OUT = STOP_WORDS | words("""
    user owner yang dan di ke dari ini itu aku saya gue kamu apa siapa mana adalah untuk dengan ya
""")
_SAME = {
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


def of(text: str, *, as_query: bool = False) -> list[str]:
    """Each term once, in order. Changing this needs a migration that indexes everything again."""
    prepared = tokenizer.with_parts(tokenizer.prepare(text, as_query=as_query))
    tokens = zip(tokenizer.WORDS.analyze(prepared), tokenizer.STEMS.analyze(prepared), strict=True)
    stems = (FORMS.get(stem, [stem])[0] for word, stem in tokens if word not in _LEFT_OUT)
    return list(dict.fromkeys(_SAME.get(stem, stem) for stem in stems))


def weights(counts: Mapping[str, int], total: int) -> dict[str, float]:
    """Rare terms weigh more. `counts` says how many of `total` texts hold each."""
    return {
        term: math.log(2 + total / max(count, 1)) * (_LIGHT_WEIGHT if term in _LIGHT else 1)
        for term, count in counts.items()
    }


def share(weighed: Mapping[str, float], held: Iterable[str]) -> float:
    """How much of a query a text holds, from 0 to 1."""
    return sum(weighed.get(term, 0) for term in held) / sum(weighed.values())


def match(type: HitType, id: str, text: str, share: float, kind: Kind | None = None) -> Match:
    """Of two texts that hold as much of a query, the shorter is more to the point."""
    score = share * (0.7 + 0.3 / (1 + len(text) / 200))
    return Match(Hit(type, id, text, float(f"{score:.4g}"), kind), share)
