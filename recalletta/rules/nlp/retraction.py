"""Words that take a rule back and put none in its place: "forget what I said about pnpm"."""

from recalletta.rules.nlp.lexicon import FOR_ONCE
from recalletta.rules.nlp.normalize import claims, stems
from recalletta.rules.nlp.patterns import compiled, either, has

_RETRACTION = either(r"""
    (?<!n't )(?<!not )(?<!never )(?<!dont )\b
    ((?:(?:forget|ignore|drop|scrap|scratch) (?:what i (?:said|told you)|(?:the|that|my) rule)|
    (?:i )?changed my mind) (?:about|on|against) ([^,.;!?\n]{1,80})|
    forget (?:the|that|my) ([^,.;!?\n]{1,40}) rule)(?:[,.;!\n]|$)""")


def topics(words: str) -> list[set[str]]:
    found = (
        set(stems(after or before)) for _, after, before in compiled(_RETRACTION).findall(words)
    )
    return [topic for topic in found if topic]


def takes_back(words: str, rule: str) -> bool:
    return any(topic <= claims(rule).terms for topic in topics(words))


def lasting(words: str) -> list[str]:
    """The retractions, unless anything says that they are only for the task at hand."""
    found = [said for said, *_ in compiled(_RETRACTION).findall(words) if not has(r"^ignore", said)]
    return [] if found and has(rf"\b{FOR_ONCE}\b", words) else found
