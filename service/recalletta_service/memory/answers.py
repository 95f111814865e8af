"""Answers to questions from memory, with citations: from a model, or else by quoting the hits."""

from msgspec import Struct

from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, fold
from recalletta_service.memory import llm, terms, turns
from recalletta_service.memory.model import Hit, HitType, RankedHit

MAX_SOURCES = 20
_MAX_CITATIONS = 3
_MIN_COVERAGE = 0.75  # the part of a question's term weight that an answer must cover
_NO_ANSWER = "Memory holds no answer to this."
_ABOUT_THE_USER = r"\b(?:i|(?:user|owner)(?!'s))\b"
_SOMEBODY_ELSE = r"(?:my|our|(?:the )?(?:user|owner)'s) (?:favou?rite |new |main )?(\w+)"
_TIME = any_of(r"""
    \d|\b(?:\w*day|\w+days|tomorrow|tonight|weeks?|weekends?|months?|years?|mornings?|evenings?|nights?|
    noon|jan|feb|march|april|may|june|july|aug|sep|oct|nov|dec|spring|summer|autumn|fall|winter|
    before|after|when|every|always|never)""")
# A question word, and what a sentence that answers it must have.
_ANSWER_PATTERNS = {
    r"when|what time": _TIME,
    r"why": r"\b(?:because|since|so|as|to|for|due|reason)\b",
    r"how (?:many|much|old)": r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|an?|no)\b",
    r"where": r"\b(?:in|at|on|to|from|for|near|under|inside|behind|di|ke)\b|/",
}


class Citation(Struct):
    """A hit that an answer cites as `[ref]`."""

    ref: int
    type: HitType
    id: str
    text: str


class CitedAnswer(Struct):
    """The result of `ask_memory`. `covered` is False if memory holds no answer."""

    answer: str
    covered: bool
    citations: list[Citation]
    model: str | None  # None if the answer is quoted from the hits, with no model


def answer_question(question: str, found: list[RankedHit]) -> CitedAnswer:
    """Answer a question from search hits, by the configured model or else by quoting the best hits.

    This blocks during the model call. The caller must have redacted the question.
    """
    hits = [match.hit for match in found]
    model = llm.get_model()
    if hits and model and (reply := model.answer_question(question, hits)):
        refs = sorted(set(reply.refs)) if reply.covered else []
        cited = [_cite(ref, hits[ref - 1]) for ref in refs]
        return CitedAnswer(reply.answer, reply.covered, cited, model.name)
    answering = {
        passage: match.hit
        for match in reversed(found)
        if match.coverage >= _MIN_COVERAGE
        and (passage := _find_answering_passage(question, match.hit))
    }
    best = sorted(answering.items(), key=lambda pair: hits.index(pair[1]))[:_MAX_CITATIONS]
    text = " ".join(f"{passage} [{ref}]" for ref, (passage, _) in enumerate(best, 1))
    cited = [_cite(ref, hit) for ref, (_, hit) in enumerate(best, 1)]
    return CitedAnswer(text or _NO_ANSWER, bool(best), cited, None)


def _find_answering_passage(question: str, hit: Hit) -> str | None:
    """Return the part of a hit that answers the question, or None.

    That is a memory's or rule's whole text, or else the first statement that holds most of the
    question's terms. Either must be about the right person, and have what the question word needs.
    """
    if hit.type in ("memory", "rule"):
        return hit.text if _can_answer(question, hit.text) else None
    weights = terms.compute_weights(dict.fromkeys(terms.extract(question, as_query=True), 1), 1)
    answering = (
        sentence
        for sentence in turns.split_sentences(hit.text)
        if not turns.is_question(sentence)
        and terms.compute_coverage(weights, terms.extract(sentence)) >= _MIN_COVERAGE
        and _can_answer(question, sentence)
    )
    return next(answering, None)


def _can_answer(question: str, sentence: str) -> bool:
    """Return True if the sentence is about the right person, and has what the question word needs.

    "My sister lives in Oslo" says neither where the user lives, nor when the sister moved.
    """
    question, sentence = fold(question), fold(sentence)
    other = compile_cached(_SOMEBODY_ELSE).match(sentence)
    is_other = other and not {*terms.extract(other[1])} <= {*terms.extract(question)}
    if is_other and contains(_ABOUT_THE_USER, question):
        return False
    required = (
        need for word, need in _ANSWER_PATTERNS.items() if contains(rf"^\W*(?:{word})\b", question)
    )
    return all(contains(need, sentence) for need in required)


def _cite(ref: int, hit: Hit) -> Citation:
    """Return the citation of a hit under the number `ref`."""
    return Citation(ref, hit.type, hit.id, hit.text)
