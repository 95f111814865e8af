"""Compares rules with each other, and finds the rules that a prompt contradicts or is about."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Literal

from recalletta.rules.nlp import retraction
from recalletta.rules.nlp.extract import extract_rules
from recalletta.rules.nlp.normalize import (
    NormalizedRule,
    Phrase,
    get_rival_groups,
    normalize_rule,
    to_stems,
)
from recalletta.rules.nlp.prefilter import is_english
from recalletta.rules.nlp.strip_pasted import extract_own_words

# Words so common in prompts that sharing them with a rule means nothing.
_SMALL_TALK = """
    yes yeah no not thanks thank hi hello good great nice work look ahead continue try what how why when
    where which who if about up out get got see think know done new thing code file fix one time keep run
    first next then than other way right well still same help sounds before after more going
    give take real quick check update question open list double tell show explain start stop"""
# What a number in a rule may count, as in "4 spaces" or "100 columns".
_UNITS = "spaces characters chars columns lines words"


def classify_relation(new: str, old: str) -> Literal["same", "opposite"] | None:
    """Return "same" if rule `new` repeats rule `old`, "opposite" if it contradicts it, else None.

    "Use pnpm" is the opposite of "Use npm". In any doubt the result is None. A new way for
    two rules to be related needs a key in `match_keys.py`.
    """
    one, other = normalize_rule(new), normalize_rule(old)
    if one.scope != other.scope:
        return None
    if _are_same(one, other) if one.wanted or one.banned else new.casefold() == old.casefold():
        return "same"
    # Only English denials are understood, so in another language a ban would read as a choice.
    return "opposite" if _are_opposed(one, other) and is_english(new) and is_english(old) else None


def find_contradicted(prompt: str, rules: Sequence[str]) -> list[int]:
    """Return the indexes of the rules that the user retracts or contradicts in a prompt."""
    stated = [statement.text for statement in extract_rules(prompt)]
    topics = retraction.find_topics(extract_own_words(prompt))
    if not stated and not topics:
        return []
    return [
        number
        for number, rule in enumerate(rules)
        if any(classify_relation(new, rule) == "opposite" for new in stated)
        or any(topic <= normalize_rule(rule).terms for topic in topics)
    ]


def find_relevant(prompt: str, rules: Sequence[str]) -> list[int]:
    """Return the indexes of the rules that are relevant to a prompt, the most relevant first.

    A rule is relevant if it shares most of its words with the prompt, or a word that few rules
    have.
    """
    prompt_stems = {
        stem for stem in to_stems(extract_own_words(prompt)) if not stem.isdigit()
    } - _get_small_talk_stems()
    if not prompt_stems:
        return []
    shared = {
        n: common
        for n, rule in enumerate(rules)
        if (common := normalize_rule(rule).terms & prompt_stems)
    }
    rule_counts = Counter(term for common in shared.values() for term in common)
    few = max(3, len(rules) // 100)
    scores = {}
    for n, common in shared.items():
        size = len(normalize_rule(rules[n]).terms)
        rare = any(rule_counts[term] <= few for term in common)
        if (rare and (len(common) > 1 or size <= 4)) or (
            len(common) > 1 and 2 * len(common) > size
        ):
            scores[n] = sum(1 / rule_counts[term] for term in common) + len(common) / size
    return sorted(scores, key=lambda n: -scores[n])


def is_implied_ban(ban: Phrase, wanted: frozenset[Phrase]) -> bool:
    """Return whether asking for these phrases already bans another, as "pnpm" bans "npm"."""
    return any(_are_rivals(ban, choice) for choice in wanted)


def generalize_choice(phrase: Phrase) -> tuple[str | int, ...]:
    """Return what a phrase has in common with all its rivals, or () if it can have none."""
    groups = get_rival_groups()
    if not any(stem in groups or stem in _get_unit_stems() for stem in phrase):
        return ()
    return tuple(groups.get(stem, stem) for stem in phrase if not stem.isdigit())


def _are_same(one: NormalizedRule, other: NormalizedRule) -> bool:
    """Return whether two normalized rules ask for the same things and ban the same things.

    A ban that the choice implies is ignored: "use pnpm" equals "use pnpm, not npm".
    """
    return one.wanted == other.wanted and all(
        is_implied_ban(ban, one.wanted) for ban in one.banned ^ other.banned
    )


def _are_opposed(one: NormalizedRule, other: NormalizedRule) -> bool:
    """Return whether one rule bans what the other asks for, or the two ask for rival choices."""
    if one.wanted & other.banned or one.banned & other.wanted:
        return True
    return any(
        _are_rivals(a, b) for a in one.wanted - other.wanted for b in other.wanted - one.wanted
    )


def _are_rivals(one: Phrase, other: Phrase) -> bool:
    """Return whether two phrases differ only in one exclusive choice or in one amount.

    Examples are "npm" against "pnpm", and "2 spaces" against "4 spaces".
    """
    if len(one) != len(other):  # Tabs against 4 spaces.
        one, other = (tuple(stem for stem in claim if not stem.isdigit()) for claim in (one, other))
    if len(one) != len(other):
        return False
    differing = [n for n in range(len(one)) if one[n] != other[n]]
    if len(differing) != 1:
        return False
    a, b = one[differing[0]], other[differing[0]]
    # A figure counts a unit. Without one it may be a name: "rule 7".
    if a.isdigit() and b.isdigit():
        return bool(_get_unit_stems().intersection(one[differing[0] + 1 :][:1]))
    return get_rival_groups().get(a, a) == get_rival_groups().get(b, b)


@cache
def _get_unit_stems() -> frozenset[str]:
    """Return the stems of the things that a number in a rule may count."""
    return frozenset(to_stems(_UNITS))


@cache
def _get_small_talk_stems() -> frozenset[str]:
    """Return the stems of the words that are too common in prompts to make a rule relevant."""
    return frozenset(to_stems(_SMALL_TALK))
