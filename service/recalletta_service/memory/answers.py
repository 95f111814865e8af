"""Answering a question from memory, with citations, or saying that memory has no answer."""

from msgspec import Struct

from recalletta.rules.nlp.patterns import compiled, either, folded, has
from recalletta_service.memory import provider, terms, turns
from recalletta_service.memory.model import Hit, HitType, Match

SOURCES = 20
_CITED = 3
_ENOUGH = 0.75  # of the question's weight
_NO_ANSWER = "Memory holds no answer to this."
_ABOUT_THE_USER = r"\b(?:i|(?:user|owner)(?!'s))\b"
_SOMEBODY_ELSE = r"(?:my|our|(?:the )?(?:user|owner)'s) (?:favou?rite |new |main )?(\w+)"
_TIME = either(r"""
    \d|\b(?:\w*day|\w+days|tomorrow|tonight|weeks?|weekends?|months?|years?|mornings?|evenings?|nights?|
    noon|jan|feb|march|april|may|june|july|aug|sep|oct|nov|dec|spring|summer|autumn|fall|winter|
    before|after|when|every|always|never)""")
# A question word, and what a sentence that answers it must have.
_NEEDS = {
    r"when|what time": _TIME,
    r"why": r"\b(?:because|since|so|as|to|for|due|reason)\b",
    r"how (?:many|much|old)": r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|an?|no)\b",
    r"where": r"\b(?:in|at|on|to|from|for|near|under|inside|behind|di|ke)\b|/",
}


class Citation(Struct):
    ref: int
    type: HitType
    id: str
    text: str


class Answered(Struct):
    answer: str
    covered: bool
    citations: list[Citation]
    model: str | None  # None where the answer is extracted


def answer(question: str, found: list[Match]) -> Answered:
    """Blocks while a model is asked. The question must have been redacted."""
    hits, model = [match.hit for match in found], provider.configured()
    if hits and model and (said := model.answer(question, hits)):
        cited = [_citation(ref, hits[ref - 1]) for ref in sorted({*said.refs}) if said.covered]
        return Answered(said.answer, said.covered, cited, model.name)
    answering = {
        passage: match.hit
        for match in reversed(found)
        if match.share >= _ENOUGH and (passage := _passage(question, match.hit))
    }
    best = sorted(answering.items(), key=lambda pair: hits.index(pair[1]))[:_CITED]
    text = " ".join(f"{passage} [{ref}]" for ref, (passage, _) in enumerate(best, 1))
    cited = [_citation(ref, hit) for ref, (_, hit) in enumerate(best, 1)]
    return Answered(text or _NO_ANSWER, bool(best), cited, None)


def _passage(question: str, hit: Hit) -> str | None:
    """The part of a hit that answers. The words of a question, spread over a page, do not."""
    if hit.type in ("memory", "rule"):
        return hit.text if _fits(question, hit.text) else None
    weights = terms.weights(dict.fromkeys(terms.of(question, as_query=True), 1), 1)
    answering = (
        sentence
        for sentence in turns.sentences(hit.text)
        if not turns.asks(sentence)
        and terms.share(weights, terms.of(sentence)) >= _ENOUGH
        and _fits(question, sentence)
    )
    return next(answering, None)


def _fits(question: str, sentence: str) -> bool:
    """Where the user's sister lives does not say where the user does, nor since when."""
    question, sentence = folded(question), folded(sentence)
    other = compiled(_SOMEBODY_ELSE).match(sentence)
    is_other = other and not {*terms.of(other[1])} <= {*terms.of(question)}
    if is_other and has(_ABOUT_THE_USER, question):
        return False
    asked = (need for word, need in _NEEDS.items() if has(rf"^\W*(?:{word})\b", question))
    return all(has(need, sentence) for need in asked)


def _citation(ref: int, hit: Hit) -> Citation:
    return Citation(ref, hit.type, hit.id, hit.text)
