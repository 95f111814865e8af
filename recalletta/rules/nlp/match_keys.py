"""Gives a rule the keys by which its duplicates and opposites are found without comparing all pairs.

Two rules that `compare.classify_relation` relates always share a key. Two that share a key need not
be related, so the caller still compares them.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from recalletta.rules.nlp import compare
from recalletta.rules.nlp.normalize import normalize_rule

Relation = Literal["same", "opposite"]


class MatchKeys(NamedTuple):
    """The keys under which a rule is filed, and those under which its matches are filed."""

    own: list[str]
    sought: list[str]


def make_keys(text: str, relation: Relation) -> MatchKeys:
    """Return a rule's keys for finding the rules that say the same, or the opposite."""
    rule = normalize_rule(text)
    scope = sorted(rule.scope)
    if relation == "same":
        keys = [f"text {text.casefold()}"]
        if rule.wanted or rule.banned:
            bans = [ban for ban in rule.banned if not compare.is_implied_ban(ban, rule.wanted)]
            keys.append(f"means {scope} {sorted(rule.wanted)} {sorted(bans)}")
        return MatchKeys(keys, keys)
    choices = filter(None, map(compare.generalize_choice, rule.wanted))
    shared = [f"chooses {scope} {choice}" for choice in choices]
    own, sought = shared, shared.copy()
    for phrases, side, other_side in (
        (rule.wanted, "wants", "bans"),
        (rule.banned, "bans", "wants"),
    ):
        own += (f"{side} {scope} {phrase}" for phrase in phrases)
        sought += (f"{other_side} {scope} {phrase}" for phrase in phrases)
    return MatchKeys(own, sought)


class MatchIndex:
    """Texts in memory, among which those with one relation to another text are found quickly."""

    def __init__(self, relation: Relation, texts: Iterable[str] = ()) -> None:
        """Start with these texts."""
        self._relation = relation
        self._texts: list[str] = []
        self._numbers_by_key: dict[str, list[int]] = {}
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        """Add a text under the next number, counting from 0."""
        for key in make_keys(text, self._relation).own:
            self._numbers_by_key.setdefault(key, []).append(len(self._texts))
        self._texts.append(text)

    def find(self, text: str) -> list[int]:
        """Return the numbers of the added texts to which this one has the relation, in order."""
        keys = make_keys(text, self._relation).sought
        numbers = {number for key in keys for number in self._numbers_by_key.get(key, ())}
        return [
            number
            for number in sorted(numbers)
            if compare.classify_relation(text, self._texts[number]) == self._relation
        ]
