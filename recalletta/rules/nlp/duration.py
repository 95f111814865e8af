"""How long the user means an instruction to hold, judged by the prompt around it."""

from typing import Literal

from recalletta.rules.nlp import extract, prefilter, strip_pasted
from recalletta.rules.nlp.lexicon import (
    ALL_PROJECTS,
    CRAFT,
    FILLER,
    FOR_ONCE,
    LASTING,
    REMINDER,
    THIS_PROJECT,
    TOOL,
    TROUBLE,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import compiled, either, folded, has, starts

Duration = Literal["lasting", "unclear", "once"]

# Says outright that it holds beyond this task, or states a custom or a taste.
_STANDING = either(rf"""
    \b(?:{LASTING}|{ALL_PROJECTS}|{THIS_PROJECT}|always|never(?! ?mind)|ever|whenever|every ?time|
    any ?more|no longer|no more|for good|permanently|by default|i (?:\w+ )?(?:prefer|hate|like)|
    we(?:'ve| have|'re| are)? (?:(?:only|now|all|don'?t|do not) )?(?:use|prefer|switch|mov|migrat)\w*)\b""")
_STANDING_ABROAD = either(r"""
    \b(?:siempre|nunca|jamas|a partir de|en adelante|toujours|jamais|desormais|dorenavant|immer|nie|
    niemals|ab (?:jetzt|sofort)|sempre|mai|ora in poi|em diante|всегда|никогда|отныне|впредь|
    gjithmone|kurre|her zaman|asla|artik|bundan sonra)\b|总是|永远|以后|今后|常に|いつも|今後""")
_CHANGE_OF_MIND = either(r"""
    \b(?:again|back to|after all|changed my mind|second thought|stop \w+ing|
    (?:forget|drop|scrap|scratch) (?:what i|.{0,50}\brule))\b|\w now\b""")
# "To reproduce the bug" names one job. "To run the tests" and "to install packages" recur.
_PURPOSE = either(rf"""
    (?<!back )(?<!fine )(?<!ok )(?<!okay )(?<!free )(?<!need )(?<!have )(?<!you )(?<!allowed )
    (?<!not )(?<!sure )(?<!forget )(?<!remember )
    \b(?:to|so(?: that)? (?:we|i|you) can) (?!(?:the|an?|main|master)\b)\w+
    \ (?:(?:the|an?|my|our|their|his|her) (?!{CRAFT}\b)|(?:this|that|it|whether|if|why|what|how)\b)""")
_PERMISSION = either(r"""
    \b(?:you (?:can|may)|feel free to|go ahead|you(?:'re| are) (?:allowed|free)|no need to|
    it'?s (?:fine|ok|okay) to|you (?:don'?t|do not) (?:need|have) to)\b""")
_FURTHER_TASK = either(rf"""
    (?:,|\band|\bthen) (?!use|prefer|avoid|stop){WORK_VERB} (?:the|this|that|it|an?)\b|
    \b(?:{TROUBLE}|here)\b""")
# A sentence that only explains a rule, or complains that it was broken.
_REMARK = either(rf"""
    (?:because|it'?s|it is|they'?re|they are|that'?s|that was|why (?:did|do|are) you|
    you (?:keep|always|used|did)|{TOOL}(?:'s| is| are| was| has))\b""")
_SENTENCE_END = r"(?<=[.!?])\s+|(?<=[。！？])|\n"
_BARE_WORDS = 8


def of(quote: str, prompt: str) -> Duration:
    """Whether the instruction in the sentence `quote` is for later sessions too.

    It lasts if it says so, or if the prompt sets no task that it could belong to.
    """
    words = strip_pasted.own_words(prompt).replace("’", "'")
    quote = quote.replace("’", "'")
    sentence = next((each for each in _sentences(words) if folded(quote) in folded(each)), quote)
    if not prefilter.is_english(words):
        is_bare = len(_sentences(words)) == 1 and len(words.split()) <= _BARE_WORDS
        return "lasting" if is_bare or has(_STANDING_ABROAD, folded(sentence)) else "unclear"
    others = [each for each in _sentences(words) if each != sentence]
    if has(_STANDING, sentence) or any(map(_only_says_it_lasts, others)):
        return "lasting"
    if has(_PURPOSE, sentence) or has(rf"\b{FOR_ONCE}\b", sentence):
        return "once"
    if has(_CHANGE_OF_MIND, sentence):
        return "unclear" if has(rf"\b{FOR_ONCE}\b|{_PURPOSE}", words) else "lasting"
    has_task = _leads_with_a_task(sentence) or not all(map(_sets_no_task, others))
    if has(_PERMISSION, sentence):
        return "once" if has_task else "unclear"
    return "unclear" if has_task or has(_FURTHER_TASK, sentence) else "lasting"


def _sentences(words: str) -> list[str]:
    return [part.strip() for part in compiled(_SENTENCE_END).split(words) if part.strip()]


def _only_says_it_lasts(sentence: str) -> bool:
    """Whether it is a heading or an afterthought such as "From now on:" or "We've moved to uv"."""
    is_short = len(sentence.split()) <= _BARE_WORDS and not has(rf"\b{FOR_ONCE}\b", sentence)
    cue = rf"\b(?:{LASTING}|{ALL_PROJECTS})\b|^(?=we)(?:{_STANDING})|^(?:always|ever)\W*$"
    return is_short and has(cue, sentence)


def _sets_no_task(sentence: str) -> bool:
    if has(rf"\b{FOR_ONCE}\b|{_PURPOSE}", sentence):
        return False
    rest = compiled(rf"\b(?:{FILLER}|{REMINDER})(?!\w)").sub("", f"{sentence}.").strip(" ,.:;!?-")
    return not rest or starts(_REMARK, rest) or bool(extract.rules_in(sentence))


def _leads_with_a_task(sentence: str) -> bool:
    """Whether something else comes before the rule: "The install hangs, so use pip"."""
    for statement in extract.rules_in(sentence):
        position = sentence.casefold().find(statement.text[:20].casefold())
        lead = sentence[: max(position, 0)]
        if has(r"[,;:—]| - |\b(?:and|so|but)\b", lead) and not _sets_no_task(lead):
            return True
    return False
