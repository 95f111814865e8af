"""Cuts a prompt into instructions, and reads the grammar of each: its mood, reach and manner.

The extractor in `nlp/` accepts only wordings that prove a rule. This reads far more loosely, by
function words, because `preferences.py` asks for other evidence too.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from recalletta.rules.nlp import duration, extract, imperatives
from recalletta.rules.nlp.lexicon import (
    DONT,
    FILLER,
    FOR_ONCE,
    LASTING,
    POINTING,
    STYLE,
    TOOL,
    TOPICS,
    TROUBLE,
)
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, starts_with, word_set
from recalletta.rules.nlp.strip_pasted import GAP
from recalletta.search import tokenizer
from recalletta.search.stopwords import COMMON_STEMS, STOP_WORDS

Mood = Literal["order", "wish", "norm", "practice", "demand", "ban", "rule"]

_MAX_SENTENCE_LENGTH = 300  # characters
_MAX_CLAUSE_WORDS = 30
_MAX_GENERAL_TERMS = 12

_WORD = r"\w+(?:[./_-]\w+)*"  # a path or a name with hyphens stays whole
# It begins with the space, so that the look-behinds are not tried at every letter.
_SENTENCE_END = r"\s(?:(?<=[.!?]\s)(?<!e\.g\.\s)(?<!i\.e\.\s)(?<!\bvs\.\s)\s*(?!not )|(?<=\n))"
_AUXILIARY = r"(?:is|are|was|were|has|have|had|does|did|can|could|will|would|might|may)(?:n'?t)?"
_PRONOUN = r"(?:i|we|you|it|they|he|she|this|that|these|those|there)"
# The place between two clauses. A contrast stays with its clause: "use tabs, not spaces".
_PAUSE = any_of(rf"""
    [,;] (?!(?:not|never|instead|rather|or|especially)\b)|\ [-–—]+ |—|\.\.\.+ ?|
    \ (?:but|then|and then|and also) |
    \ and (?=(?:{_PRONOUN}|always|never|ensure|make sure|use|keep)\b|\w+ (?:the|an?) )""")
_PARENTHESIS = r"(?:^| )\(([^()]*)\)"
_REQUEST = r"(?:can|could|would) (?:you|we)"
# Courtesy and hedges before an instruction: "ok", "can you", "I think".
_LEAD_IN = any_of(rf"""
    [-*•]|\d{{1,2}}[.)]|(?:{FILLER}|y|yes|yeah|no(?! more)|now|maybe|alright|let'?s|{_REQUEST}|
    i think|that'?s why)(?![\w'-])""")
_DEMAND = r"(?:make sure|be sure|ensure|remember(?= to)|don'?t forget)(?: that| to| you)? "
# A clause that only names the occasion of the next one: "if the build fails", "in tests".
_OCCASION = r"(?:if|when|whenever|before|after|for|in) "
# The opening of each mood but the order, which has none.
_MOODS: dict[Mood, str] = {
    "ban": rf"(?:{DONT}|avoid|stop(?= \w+ing)|no more) (?!worry|know|think|see|mind|want)\w",
    "wish": any_of(r"""
        prefer |(?:.{0,50} )?(?:i|we)(?:'d| would)? (?:\w+ly )?(?:prefer|rather|like to see|don'?t want)"""),
    "norm": r"(?:(?!(?:if|or|wh\w+|how)\b)\S+ ){1,6}?(?:should|must)(?:n'?t)? (?!have\b)",
    "practice": any_of(rf"""
        (?:(?:for|in) (?:\S+ ){{1,3}})?we (?!(?:\w+ly |{DONT} )?
        (?:{_AUXILIARY}|do have|need|want|get|got|see|seem|
        just|still|already|now|also|currently|recently)\b|\w+ed\b)"""),
}
# The start of a clause that is no order: a label, an inflected word, or a subject with its verb.
_NO_VERB = rf"(?![^\W\d_]+ )|(?:\w{{3,}}ing|\w+[^e]ed|\w+[^su]s) |(?:\S+ ){{1,5}}{_AUXILIARY}\b"
# Says that an instruction holds for a whole class of cases.
_UNIVERSAL = rf"\b(?:{LASTING}|always|never|every\w*|each|any(?! ?more)|whe[nr]ever|by default)\b"
_CONTRAST = r"\b(?:instead|rather than|only|especially)\b|[,!] not "
_REASON = (
    r"\b(?:because|since|otherwise|so (?:that|we|they|it|i|you)|that'?s why|to (?:not|avoid))\b"
)
# The extractor is slow, so it gets only the sentences with such words.
_MAY_STATE_RULE = any_of(rf"""
    \b(?:{LASTING}|always|never|whenever|every ?time|prefer|we use|use \S+,? (?:not|instead|for))\b|
    (?:^|[,.] |please |we )(?:{DONT}|stop|avoid) """)
# Function words that carry a part of an instruction's meaning: when, and by whom.
_MANNER_WORDS = word_set("before after first yourself without only")
# The words that say how something is done: "with pnpm", "a short summary", "quietly".
_MANNER = any_of(r"""
    \b(?:in|with|via|using|use|as|under) (?:an? |the |our )?(?=(\S+(?: \S+)?))|
    \ban? (?!new )(\S+)(?= (?!(?:to|of|for|in|on|and|at|with|that)\b)\w)|\b(\w{4,}ly)\b""")
# One particular place or thing: a link, a number, a commit, "it".
_PARTICULAR = any_of(rf"""
    https?:|(?<![\w.-])\d+\b(?! [a-z]+s\b)|\b[0-9a-f]{{7,}}\b|\b(?:here|again)\b|
    ^\w+ (?:me )?(?:what|where|why|how)\b|(?:^|, )(?:\S+ ){{0,3}}{POINTING}\b""")
# Wordings, and what is left of each in a rule.
_TO_IMPERATIVE = {
    r"^(?:make sure|be sure|ensure|remember) (?:to|you) |^instead (?!of)": "",
    r"^(?:we|you) should be using ": "use ",
    r"^(?:we|you) (?:should|must)(?: not|n'?t) (?!be\b)": "don't ",
    r"^(?:we|you) (?:should|must) (?!be\b)": "",
    r"^i(?:'d| would)? (?:\w+ly )?prefer ": "prefer ",
    r" (?:too|as well|anyway)$": "",
}


class Instruction(NamedTuple):
    """A clause in which the user tells the agent what to do, or how things are done."""

    clause: str
    quote: str  # its sentence
    mood: Mood
    terms: tuple[str, ...]  # the stems of its words that carry meaning
    is_aside: bool  # the prompt says something else too
    is_everywhere: bool = False  # the user said that it is for all projects

    @property
    def text(self) -> str:
        """Return the instruction as a rule: an imperative, where its wording allows that."""
        text = self.clause
        for wording, left in _TO_IMPERATIVE.items():
            text = compile_cached(wording).sub(left, text)
        return extract.capitalize(text)

    @property
    def subjects(self) -> frozenset[str]:
        """Return the terms that are neither small talk nor the routine of all programming."""
        return frozenset(self.terms) - COMMON_STEMS

    @property
    def manner(self) -> frozenset[str]:
        """Return the terms that say how or when something is done, rather than what."""
        return _find_manner(self.clause)

    @property
    def is_universal(self) -> bool:
        """Return whether it speaks of a whole class of cases, as with "always" or "every"."""
        return contains(_UNIVERSAL, self.quote if self.mood == "rule" else self.clause)

    @property
    def has_contrast(self) -> bool:
        """Return whether it sets one way against others, as with "instead of" or "only"."""
        return contains(_CONTRAST, self.clause)

    @property
    def has_reason(self) -> bool:
        """Return whether its sentence gives a reason."""
        return contains(_REASON, self.quote)

    @property
    def is_about_work(self) -> bool:
        """Return whether it names a tool, a style or a thing that conventions are about."""
        return contains(rf"\b(?:{TOOL}|{STYLE}|{TOPICS})\b", self.clause)

    @property
    def is_narrow(self) -> bool:
        """Return whether it seems to be about one case: it is long, or names a path or a condition."""
        is_conditional = contains(
            r"\b(?:if|whether|when) (?!you|possible)|\w/\S*[/.]\w|\.\w+/\w", self.clause
        )
        return is_conditional or len(self.terms) > _MAX_GENERAL_TERMS

    @property
    def is_command(self) -> bool:
        """Return whether its first word is known as a verb, and not only guessed to be one."""
        return imperatives.is_command(self.clause) or starts_with(
            r"(?!only)\w+ (?:the|an?|all|every) ", self.clause
        )

    @property
    def stands_alone(self) -> bool:
        """Return whether it can be understood without the conversation around it."""
        head = compile_cached(_REASON).split(compile_cached(_DEMAND).sub("", self.text))[0]
        return not contains(rf"{_PARTICULAR}|\b{TROUBLE}\b", head)


def to_terms(text: str) -> tuple[str, ...]:
    """Return the stems of a text's words, without those of grammar and courtesy."""
    return tuple(filter(None, map(_stem, compile_cached(_WORD).findall(text.lower()))))


def split_sentences(words: str) -> list[str]:
    """Return the sentences and lines of a text, without the empty ones."""
    parts = compile_cached(_SENTENCE_END).split(words.replace("’", "'"))
    return [" ".join(part.split()) for part in parts if part.strip()]


def is_bare_question(sentence: str) -> bool:
    """Return whether a sentence only asks: it is one clause, and no polite request."""
    return sentence.endswith("?") and not contains(rf"[,;(]|\b{_REQUEST}\b", sentence)


def find_instructions(sentences: list[str]) -> Iterator[Instruction]:
    """Yield the instructions in the sentences of a prompt, except those that are only for now."""
    for sentence in sentences:
        if (
            len(sentence) > _MAX_SENTENCE_LENGTH
            or sentence.endswith(":")
            or is_bare_question(sentence)
        ):
            continue
        may_state_rule = not sentence.endswith("?") and contains(_MAY_STATE_RULE, sentence)
        if may_state_rule and (stated := extract.extract_rules(sentence)):
            text, _, is_everywhere = stated[0]
            if " " in text and duration.classify(sentence, "\n".join(sentences)) != "once":
                yield Instruction(text, sentence, "rule", to_terms(text), False, is_everywhere)
            continue
        clauses = _split_clauses(sentence)
        is_aside = len(clauses) > 1 or len(sentences) > 1
        for before, clause in pairwise(["", *clauses]):
            if not (mood := _read_mood(clause)):
                continue
            terms = to_terms(compile_cached(rf"^{_DEMAND}").sub("", clause))
            if starts_with(_OCCASION, before) and not _read_mood(before):
                clause = f"{before}, {clause}"
            if len(terms) > 1 and GAP not in clause and not contains(rf"\b{FOR_ONCE}\b", clause):
                yield Instruction(clause, sentence, mood, terms, is_aside)


def _split_clauses(sentence: str) -> list[str]:
    """Return a sentence's clauses without their courtesy, those in parentheses last.

    Of a question, only the clauses before the asking are left, unless it is a polite request.
    """
    parts = compile_cached(_PARENTHESIS).split(sentence) if "(" in sentence else [sentence]
    clauses = compile_cached(_PAUSE).split("".join(parts[::2]))
    if "?" in sentence[-3:] and not contains(rf"\b{_REQUEST}\b", sentence):
        clauses = [] if contains(r", \w+\W+$", sentence) else clauses[:-1]  # ", right?"
    return list(filter(None, map(_strip_courtesy, clauses + parts[1::2])))


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    """Return the stem of a word in lower case, a name unchanged, or "" for a word of grammar."""
    if word in ("not", "never") or (word in STOP_WORDS and word not in _MANNER_WORDS):
        return ""
    return "".join(tokenizer.STEMS.analyze(word)) if word.isalpha() else word


@lru_cache(maxsize=4096)
def _find_manner(clause: str) -> frozenset[str]:
    """Return the stems in a clause that say how or when something is done."""
    named = [word for found in compile_cached(_MANNER).findall(clause) for word in found]
    return frozenset(to_terms(" ".join([*named, *_MANNER_WORDS & {*clause.lower().split()}])))


def _strip_courtesy(clause: str) -> str:
    """Return a clause without the courtesy before it and in it."""
    clause = compile_cached(rf"^(?:[ ,:!.]*{_LEAD_IN})*[ ,:!.]*").sub("", clause + ",")
    return compile_cached(r" (?:please|pls|plz)\b").sub("", clause).rstrip(" ,;:.!?")


def _read_mood(clause: str) -> Mood | None:
    """Return the mood of a clause, or None if it instructs nothing."""
    if not 1 <= clause.count(" ") < _MAX_CLAUSE_WORDS:
        return None
    if starts_with(_DEMAND, clause):
        return "demand"
    if starts_with("never ", clause):
        return "ban" if imperatives.is_always_or_never(clause, True) else None
    for mood, opening in _MOODS.items():
        if starts_with(opening, clause):
            return mood
    if imperatives.is_command(clause):
        return None if starts_with(rf"do {_PRONOUN}\b|have ", clause) else "order"
    is_verb = clause.split()[0].lower() not in STOP_WORDS and not starts_with(_NO_VERB, clause)
    return "order" if is_verb and not clause.istitle() else None
