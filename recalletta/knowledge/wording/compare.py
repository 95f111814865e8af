"""How two rules stand to each other, and which rules a prompt touches."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

from recalletta.knowledge.wording.claims import Claims, Terms, claims, terms
from recalletta.knowledge.wording.extract import rules_in
from recalletta.knowledge.wording.typed import own_words

_RIVALS = """
    npm pnpm yarn bun | pip uv poetry pipenv conda pdm | tabs spaces | jest vitest mocha | pytest unittest |
    single double | rebase merge | camelcase snake_case kebab-case pascalcase | maven gradle | docker podman |
    webpack vite | prettier biome | black ruff | axios fetch | cypress playwright | named default |
    absolute relative | british american | lowercase uppercase | short long verbose detailed |
    english german spanish french italian portuguese russian chinese japanese albanian turkish"""
_SMALL_TALK = """
    yes yeah no not thanks thank hi hello good great nice work look ahead continue try what how why when
    where which who in on for if about up out get got see think know done new thing code file fix one time
    first next then than other way right well still same help sounds before after"""


def relation(new: str, old: str) -> Literal["same", "opposite"] | None:
    """Whether `new` repeats `old` or goes against it. None when neither, and whenever unsure."""
    one, other = claims(new), claims(old)
    if one.scope != other.scope:
        return None
    if _same(one, other) if one.wanted or one.banned else new.casefold() == old.casefold():
        return "same"
    return "opposite" if _opposed(one, other) else None


def contradicted(prompt: str, rules: Sequence[str]) -> list[int]:
    """The rules that a rule stated in the user's own words goes against."""
    stated = [statement.text for statement in rules_in(prompt)]
    return [
        n
        for n, rule in enumerate(rules)
        if any(relation(new, rule) == "opposite" for new in stated)
    ]


def bears_on(prompt: str, rules: Sequence[str]) -> list[int]:
    """The rules that share two telling words with the prompt, or one that few rules have."""
    asked = terms(own_words(prompt)) - _small_talk()
    shared = {n: common for n, rule in enumerate(rules) if (common := claims(rule).terms & asked)}
    spread = Counter(term for common in shared.values() for term in common)
    scores = {}
    for n, common in shared.items():
        size = len(claims(rules[n]).terms)
        rare = min(spread[term] for term in common) <= max(3, len(rules) // 100)
        if (rare and (len(common) > 1 or size <= 4)) or (
            len(common) > 1 and 2 * len(common) > size
        ):
            scores[n] = sum(1 / spread[term] for term in common) + len(common) / size
    return sorted(scores, key=lambda n: -scores[n])


def _same(one: Claims, other: Claims) -> bool:
    """A ban that the choice implies adds nothing: "use pnpm" is "use pnpm, not npm"."""
    return one.wanted == other.wanted and all(
        any(_rivals(ban, choice) for choice in one.wanted) for ban in one.banned ^ other.banned
    )


def _opposed(one: Claims, other: Claims) -> bool:
    if one.wanted & other.banned or one.banned & other.wanted:
        return True
    return any(_rivals(a, b) for a in one.wanted - other.wanted for b in other.wanted - one.wanted)


def _rivals(one: Terms, other: Terms) -> bool:
    """Whether the two differ only in a choice of which one can have but one."""
    if len(one) != len(other) or len(differing := one ^ other) != 2:
        return False
    if all(term.isdigit() for term in differing):
        return len(one) > 1
    return _one_family(differing)


@lru_cache(maxsize=4096)
def _one_family(pair: Terms) -> bool:
    return any(pair <= family for family in _families())


@cache
def _families() -> list[Terms]:
    return [terms(family) for family in _RIVALS.split("|")]


@cache
def _small_talk() -> Terms:
    return terms(_SMALL_TALK)
