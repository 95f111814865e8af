"""Finds retractions, which withdraw a rule and state no new one: "forget what I said about pnpm"."""

from recalletta.rules.nlp.lexicon import FOR_ONCE
from recalletta.rules.nlp.normalize import normalize_rule, to_stems
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains

# "forget what I said about pnpm" or "forget the pnpm rule". The groups are the whole retraction,
# the topic of the first form, and the topic of the second.
_RETRACTION = any_of(r"""
    (?<!n't )(?<!not )(?<!never )(?<!dont )\b
    ((?:(?:forget|ignore|drop|scrap|scratch) (?:what i (?:said|told you)|(?:the|that|my) rule)|
    (?:i )?changed my mind) (?:about|on|against) ([^,.;!?\n]{1,80})|
    forget (?:the|that|my) ([^,.;!?\n]{1,40}) rule)(?:[,.;!\n]|$)""")


def find_topics(words: str) -> list[set[str]]:
    """Return the topic of each retraction in a text, as a set of stems."""
    found = (
        set(to_stems(after or before))
        for _, after, before in compile_cached(_RETRACTION).findall(words)
    )
    return [topic for topic in found if topic]


def retracts(words: str, rule: str) -> bool:
    """Return whether the text `words` holds a retraction whose topic is all in the rule's text."""
    return any(topic <= normalize_rule(rule).terms for topic in find_topics(words))


def find_lasting(words: str) -> list[str]:
    """Return the text of each retraction that is meant to last.

    One that starts with "ignore" is not, and none is if the text says something like "for now".
    """
    found = [
        said
        for said, *_ in compile_cached(_RETRACTION).findall(words)
        if not contains(r"^ignore", said)
    ]
    return [] if found and contains(rf"\b{FOR_ONCE}\b", words) else found
