"""Judges whether an instruction is for later sessions too, or only for the task at hand."""

from typing import Literal

from recalletta.rules.nlp import extract, prefilter, strip_pasted
from recalletta.rules.nlp.lexicon import (
    ALL_PROJECTS,
    FILLER,
    FOR_ONCE,
    LASTING,
    REMINDER,
    THIS_PROJECT,
    TOOL,
    TOPICS,
    TROUBLE,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, fold, starts_with

Duration = Literal["lasting", "unclear", "once"]

# Says that a rule holds beyond this task, or states a practice or a preference: "always", "we use".
_STANDING = any_of(rf"""
    \b(?:{LASTING}|{ALL_PROJECTS}|{THIS_PROJECT}|always|never(?! ?mind)|ever|whenever|every ?time|
    any ?more|no longer|no more|for good|permanently|by default|i (?:\w+ )?(?:prefer|hate|like)|
    we(?:'ve| have|'re| are)? (?:(?:only|now|all|don'?t|do not) )?(?:use|prefer|switch|mov|migrat)\w*)\b""")
# The same in other languages: "siempre", "ab jetzt".
_STANDING_NON_ENGLISH = any_of(r"""
    \b(?:siempre|nunca|jamas|a partir de|en adelante|toujours|jamais|desormais|dorenavant|immer|nie|
    niemals|ab (?:jetzt|sofort)|sempre|mai|ora in poi|em diante|всегда|никогда|отныне|впредь|
    gjithmone|kurre|her zaman|asla|artik|bundan sonra)\b|总是|永远|以后|今后|常に|いつも|今後""")
# Reverses an earlier instruction: "back to", "changed my mind".
_CHANGE_OF_MIND = any_of(r"""
    \b(?:again|back to|after all|changed my mind|second thought|stop \w+ing|
    (?:forget|drop|scrap|scratch) (?:what i|.{0,50}\brule))\b|\w now\b""")
# A purpose that names one job: "to reproduce the bug". A recurring one, like "to run the tests",
# does not match.
_PURPOSE = any_of(rf"""
    (?<!back )(?<!fine )(?<!ok )(?<!okay )(?<!free )(?<!need )(?<!have )(?<!you )(?<!allowed )
    (?<!not )(?<!sure )(?<!forget )(?<!remember )
    \b(?:to|so(?: that)? (?:we|i|you) can) (?!(?:the|an?|main|master)\b)\w+
    \ (?:(?:the|an?|my|our|their|his|her) (?!{TOPICS}\b)|(?:this|that|it|whether|if|why|what|how)\b)""")
# Allows something, rather than ordering it: "you can", "feel free to".
_PERMISSION = any_of(r"""
    \b(?:you (?:can|may)|feel free to|go ahead|you(?:'re| are) (?:allowed|free)|no need to|
    it'?s (?:fine|ok|okay) to|you (?:don'?t|do not) (?:need|have) to)\b""")
# Shows that the sentence also sets a task or reports a problem: "and fix the build", "crashes".
_FURTHER_TASK = any_of(rf"""
    (?:,|\band|\bthen) (?!use|prefer|avoid|stop){WORK_VERB} (?:the|this|that|it|an?)\b|
    \b(?:{TROUBLE}|here)\b""")
# The start of a sentence that only explains a rule, or complains that it was broken: "it's slow",
# "you keep".
_REMARK = any_of(rf"""
    (?:because|it'?s|it is|they'?re|they are|that'?s|that was|why (?:did|do|are) you|
    you (?:keep|always|used|did)|{TOOL}(?:'s| is| are| was| has))\b""")
_SENTENCE_END = r"(?<=[.!?])\s+|(?<=[。！？])|\n"
# A sentence of up to so many words is too short to hold a task as well.
_MAX_SHORT_WORDS = 8


def classify(quote: str, prompt: str) -> Duration:
    """Return whether the instruction `quote` in a prompt is "lasting", for "once" or "unclear".

    It lasts if it says so ("always"), or if the prompt sets no task that it could belong to. It is
    for once if it says so ("for now"), names one job as its purpose, or only permits something for
    a task.
    """
    words = strip_pasted.extract_own_words(prompt).replace("’", "'")
    quote = quote.replace("’", "'")
    sentence = next((each for each in _split_sentences(words) if fold(quote) in fold(each)), quote)
    if not prefilter.is_english(words):
        is_bare = len(_split_sentences(words)) == 1 and len(words.split()) <= _MAX_SHORT_WORDS
        return (
            "lasting" if is_bare or contains(_STANDING_NON_ENGLISH, fold(sentence)) else "unclear"
        )
    others = [each for each in _split_sentences(words) if each != sentence]
    if contains(_STANDING, sentence) or any(map(_is_lasting_cue, others)):
        return "lasting"
    if contains(_PURPOSE, sentence) or contains(rf"\b{FOR_ONCE}\b", sentence):
        return "once"
    if contains(_CHANGE_OF_MIND, sentence):
        return "unclear" if contains(rf"\b{FOR_ONCE}\b|{_PURPOSE}", words) else "lasting"
    has_task = _starts_with_task(sentence) or not all(map(_sets_no_task, others))
    if contains(_PERMISSION, sentence):
        return "once" if has_task else "unclear"
    return "unclear" if has_task or contains(_FURTHER_TASK, sentence) else "lasting"


def _split_sentences(words: str) -> list[str]:
    """Split a text into sentences and lines, without the empty ones."""
    return [part.strip() for part in compile_cached(_SENTENCE_END).split(words) if part.strip()]


def _is_lasting_cue(sentence: str) -> bool:
    """Return whether a short sentence only says that a nearby rule lasts, like "From now on:"."""
    is_short = len(sentence.split()) <= _MAX_SHORT_WORDS and not contains(
        rf"\b{FOR_ONCE}\b", sentence
    )
    cue = rf"\b(?:{LASTING}|{ALL_PROJECTS})\b|^(?=we)(?:{_STANDING})|^(?:always|ever)\W*$"
    return is_short and contains(cue, sentence)


def _sets_no_task(sentence: str) -> bool:
    """Return whether a sentence is only filler, a remark or a rule, and so asks for no work."""
    if contains(rf"\b{FOR_ONCE}\b|{_PURPOSE}", sentence):
        return False
    rest = (
        compile_cached(rf"\b(?:{FILLER}|{REMINDER})(?!\w)")
        .sub("", f"{sentence}.")
        .strip(" ,.:;!?-")
    )
    return not rest or starts_with(_REMARK, rest) or bool(extract.extract_rules(sentence))


def _starts_with_task(sentence: str) -> bool:
    """Return whether a task or a problem precedes the rule: "The install hangs, so use pip"."""
    for statement in extract.extract_rules(sentence):
        position = sentence.casefold().find(statement.text[:20].casefold())
        lead = sentence[: max(position, 0)]
        if contains(r"[,;:—]| - |\b(?:and|so|but)\b", lead) and not _sets_no_task(lead):
            return True
    return False
