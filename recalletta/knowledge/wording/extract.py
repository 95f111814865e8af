"""Find the standing rules in an English prompt, without a model."""

from collections.abc import Iterator
from typing import NamedTuple

from recalletta.knowledge.wording.grammar import is_command, states_a_rule
from recalletta.knowledge.wording.lexicon import (
    ALL_PROJECTS,
    FILLER,
    FOR_ONCE,
    LASTING,
    REMINDER,
    THIS_PROJECT,
)
from recalletta.knowledge.wording.patterns import compiled, either, has, starts
from recalletta.knowledge.wording.typed import GAP, own_words


class Statement(NamedTuple):
    text: str
    """The rule as one line that stands by itself."""
    quote: str
    """The sentence that the user typed."""
    everywhere: bool


_LONGEST = 300
_MOST_SENTENCES = 40
_MOST_CLAUSES = 6

_SENTENCE_END = r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.) +|\n"
_CLAUSE_END = r"[,;:] | [-–—]+ |—|\.\.\. ?| (?=(?:and|but|so) (?:also |please )?(?:always|never|from now|remember|going forward)|btw\b)"
_SPELLING = {
    r"’": "'",
    r"\b(?:alwyas|allways|alway|alwasy|alwais)\b": "always",
    r"\b(?:nevr|nver|neevr)\b": "never",
    r"\b(?:dont|do'nt|dnt)\b": "don't",
    r"\bu\b(?= \w)(?<!-u)": "you",
    r"^(?:[-*•]|\d{1,2}[.)]) ": "",
}
_REQUEST = r"(?:can|could|would|will) you (?:please )?(?=stop|quit|always|never|not )"
# Ways of addressing an order to the agent, and what is left of each in a plain imperative.
_ADDRESS = {
    _REQUEST + "not ": "don't ",
    _REQUEST: "",
    r"(?:you|we) (?:should|must|need to|have to|are to) (?=always|never)|let'?s (?=always|never|stop)": "",
    r"(?:you (?:should|must|may)(?: not|n'?t)|i don'?t want you to|try not to|not to) ": "don't ",
    r"(?:under no circumstances?(?: should you)?|i never want you to) ": "never ",
    r"(?:make sure|be sure|ensure)(?: that)? (?:to|you) |don'?t forget to |try to ": "",
    r"(?:i(?: want| need| expect|'d like| would like) you to|you (?:should|must|need to|have to)) ": "",
}
_TRAILING = r"(?:[ ,]+(?:please|pls|plz|thanks|thank you|thx|ok|okay|ffs|dammit|btw|though|got it))*[ ,;:.!?]*$"
_ASIDE = r"[,;] (?:and )?(?:forget what i said|can you|could you|now |thanks|i told you|you keep)"
# What follows such words is content that was asked for, or someone else's opinion.
_FRAME = either(r"""
    \b(?:saying|say|says|stating|that reads|message|text|title|heading|label|prompt|example|e\.g|like|
    why|whether|suppose|imagine|what if|option|either)\b""")


def rules_in(prompt: str) -> list[Statement]:
    """The standing rules that the user states in their own words, in order, each once."""
    found: dict[str, Statement] = {}
    heading = ""
    sentences = filter(None, map(str.strip, compiled(_SENTENCE_END).split(own_words(prompt))))
    for quote in list(sentences)[:_MOST_SENTENCES]:
        if quote.endswith(":") or (not starts(r"[-*•\d]", quote) and not heading.endswith(":\n")):
            heading = quote + "\n" if quote.endswith(":") else ""
        if len(quote) <= _LONGEST and (text := _rule_of(quote, heading)):
            found.setdefault(
                text, Statement(text, quote, has(rf"\b{ALL_PROJECTS}", heading + quote))
            )
    return list(found.values())


def _rule_of(sentence: str, heading: str) -> str | None:
    """The rule runs from the first clause that states one to the end of the sentence."""
    sentence = " ".join(sentence.split())
    for typo, word in _SPELLING.items():
        sentence = compiled(typo).sub(word, sentence)
    if GAP in sentence or not sentence.isprintable() or sentence.endswith(":"):
        return None
    if "?" in sentence[-3:] and not has(rf"{_REQUEST}|, ok(?:ay)?\?|^how many times", sentence):
        return None
    if has(rf"\b{FOR_ONCE}\b", heading):
        return None
    for before, clause in _clauses(sentence):
        if has(_FRAME, compiled(REMINDER).sub("", before)) or starts(
            r"(?:if|when|once) (?!you)", before
        ):
            return None
        text, lasting = _plain(clause)
        lasting = lasting or has(rf"\b(?:{LASTING}|{ALL_PROJECTS})\b", heading + before)
        if has(rf"\b{FOR_ONCE}\b", text if lasting else before + text):
            continue
        if not states_a_rule(text, lasting):
            continue
        if _continues_a_task(before, text, lasting):
            return None
        if starts(r"(?:if|when|whenever|for|in|on|before|after|inside|under)\b", before):
            text = _plain(sentence)[0]  # The condition is part of the rule.
        return (
            text[0].upper() + text[1:]
            if starts(r"[a-z']+[ ,]", text) and _may_capitalise(text)
            else text
        )
    return None


def _clauses(sentence: str) -> Iterator[tuple[str, str]]:
    yield "", sentence
    for pause in list(compiled(_CLAUSE_END).finditer(sentence))[:_MOST_CLAUSES]:
        yield sentence[: pause.end()], sentence[pause.end() :]


def _plain(clause: str) -> tuple[str, bool]:
    """A clause without what only leads up to it, and whether that said it is meant to last."""
    text, cues = compiled(rf",? ?\b(?:{LASTING}|{ALL_PROJECTS})\b[,:]?").subn("", clause)
    lasting = cues > 0
    while True:
        shorter = text = text.lstrip(" ,:;!.—–-")
        if lead := compiled(rf"(?:{FILLER}|({REMINDER}|{THIS_PROJECT}))(?![\w'-])").match(text):
            lasting = lasting or (
                bool(lead[1])
                and not starts("remember to|i (?:just )?(?:said|asked)", lead[1])
                and not starts(THIS_PROJECT + r",? (?:add|fix|update|create|run|make|remove)", text)
            )
            shorter = text[lead.end() :]
        for address, left in _ADDRESS.items():
            shorter = compiled(rf"^(?:{address})").sub(left, shorter)
        if shorter == text:
            return compiled(_TRAILING).sub("", compiled(_ASIDE).split(text)[0]), lasting
        text = shorter


def _continues_a_task(before: str, text: str, lasting: bool) -> bool:
    """In "fix the parser, don't add dependencies" the second half is about the first."""
    return (
        not lasting
        and is_command(_plain(before)[0])
        and not has(r"\b(?:always|never|ever|we|any ?more)\b", text)
    )


def _may_capitalise(text: str) -> bool:
    """A name such as lodash keeps its spelling."""
    return not has(r"^\S+ (?:is|not|only)\b|^\S+, ", text) or starts("do not|use only", text)
