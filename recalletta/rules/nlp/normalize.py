"""Reduces a rule's text to what it asks for, what it bans and where it applies."""

from functools import cache, lru_cache
from typing import NamedTuple

from recalletta.rules.nlp.patterns import any_of, compile_cached, fold, starts_with, word_set

Phrase = tuple[str, ...]
"""The stems of a phrase, in order, since "main into feature" is not "feature into main"."""


class NormalizedRule(NamedTuple):
    """A rule reduced to word stems, so that two wordings of it compare equal."""

    wanted: frozenset[Phrase]  # what it asks for
    banned: frozenset[Phrase]  # what it forbids
    scope: frozenset[str]  # the stems that say where or when it applies
    terms: frozenset[str]  # all its stems


# The languages in which a user may ask to be answered.
_LANGUAGES = (
    "english|german|spanish|french|italian|portuguese|russian|chinese|japanese|albanian|turkish"
)
# Groups of choices that exclude each other, separated by commas: to ask for pnpm is to ban npm.
_RIVALS = f"""
    npm pnpm yarn bun, pip uv poetry pipenv pdm, tabs spaces, jest vitest mocha, pytest unittest,
    single double, camelcase snake_case kebab-case pascalcase, maven gradle, docker podman, webpack vite,
    prettier biome, cypress playwright, named default, absolute relative, british american,
    lowercase uppercase, {_LANGUAGES.replace("|", " ")}"""
# Words that carry no meaning of their own in a rule.
_STOP_WORDS = word_set("""
    a an the i we you me us my our your it its they them this that these those is are be been am s do does
    to of with by as at from into and or nor but so please always ever only just again now actually really
    any all every each some should must can may will would shall need needs have has want like rather d ll
    use uses using used prefer prefers preferred stick go back switch switched ok okay fine allowed instead
    here make sure remember anymore also too let lets re ve m feel free directly straight add adding put
    write writing via there exclusively favor favour in on for git folder directory
""")
# Words that are replaced by a more common word with the same meaning.
_SYNONYMS = {
    **dict.fromkeys(("reply", "response", "respond"), "answer"),
    **dict.fromkeys(("modify", "touch", "change"), "edit"),
    **dict.fromkeys(("brief", "concise", "terse"), "short"),
    "remove": "delete",
    "linter": "lint",
    "two": "2",
    "four": "4",
    "prs": "pr",
    "documentation": "doc",
}
# Patterns and their replacements, which give the wordings of a rule one form:
# "switch from npm to pnpm" becomes "pnpm instead of npm".
_REPHRASE = {
    r"\b(?:in|for|on|across) (?:(?:this|the|our|my|all|every|any|of) )+(?:repo|project|codebase)\w*": "",
    r"^(?:this|the|our) (?:repo\w*|project|codebase|team)\b|^(?:no|nope)[,.!]": "",
    r"\b(?:from now on|going forward|in (?:the )?future|(?:don'?t|do not|never) forget)\b": "",
    r"\b(?:because|since|so that)\b.*": "",
    r"\b(?:switch\w*|mov\w+|migrat\w+) from (\S+) (?:back )?to (\S+)": r"\2 instead of \1",
    r"\b(prefer \S+) to\b": r"\1 over",
    r"^\s*instead of\b|\bno (?:longer|more)\b": "not",
    r"\bstart using\b": "use",
    r"\bforce push": "force-push",
    r"\bpull request": "pr",
    r"\b(main|master) branch": r"\1",
    rf"\b(?:in (?=(?:{_LANGUAGES})\b)|under (?=\d))": "",
    r",(?=(?: [^\s,]+,){0,6}(?: [^\s,]+)? n?or )": " or",
}
# Words that a choice between rivals already implies, like "package manager" after "use pnpm".
_IMPLIED = any_of(r"""
    \b(?:package (?:manager|management)|packages|dependenc\w+|install\w*|indent\w*|
    run(?:ning)?(?= (?:p?npm|yarn|bun|pip|uv)\W*$))\b""")
# A word that turns a phrase into a ban: "never", "avoid".
_DENIAL = r"\b(?:never|not|no|dont|\w+n't|cannot|avoid|stop|quit|hate|dislike|banned|forbidden)\b"
# The boundary between two clauses: "; ", "but".
_CLAUSE_END = r"[,;:.!](?:\s|$)|\s[-–—]+\s|[()]|\bbut\b|\band (?=never|not|don|always|use)"
# The start of a clause that only gives a reason: "it's slower".
_REASON = r"\s*(?:it'?s|it is|it \w+s|they'?re|they are|that'?s)\b(?! (?:ok|okay|fine|\w+ not)\b)"
# Separates the wanted choice from the banned one: "instead of", "over".
_CONTRAST = any_of(r"""
    \b(?:instead of|rather than|in place of|over(?! \d)|
    (?<=\w )(?<!do )(?<!does )(?<!should )(?<!must )(?<!are )(?<!is )(?<!'re )(?<!you )(?<!to )not)\b""")
# Scope words that count as part of the scope, since "before a push" is not "after a push".
_ORDERING = word_set("before after without unless except until")
# A word that starts the scope of a rule: "in tests", "before pushing".
_SCOPE = any_of(r"""
    (?<![\w-])(in|inside|within|under|for|on|when|whenever|while|if|
    before|after|without|unless|except|until)(?![\w-])""")


def to_stems(text: str) -> Phrase:
    """Return the stems of the words that carry meaning. Flags, paths and operators stay whole."""
    found = compile_cached(r"(?:--?|\.)?\w+(?:[./_-]\w+)*[+#]*|[=!&|?]{2,3}").findall(fold(text))
    return tuple(_stem(word) for word in found if word not in _STOP_WORDS)


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    """Strip a word's plural or verb ending, and replace a synonym: "removes" becomes "delet"."""
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-3] + "y" if word.endswith("ies") else word[:-1]
    word = _SYNONYMS.get(word, word)
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) - len(ending) > 2:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] and word.isalpha() else word


@cache
def get_rival_groups() -> dict[str, int]:
    """Return a group number for the stem of each exclusive choice. Stems of one group are rivals."""
    return {
        stem: number
        for number, family in enumerate(_RIVALS.split(","))
        for stem in to_stems(family)
    }


@lru_cache(maxsize=8192)
def normalize_rule(rule: str) -> NormalizedRule:
    """Split a rule into wanted phrases, banned phrases and scope, all as stems.

    "Use pnpm, not npm, in CI" wants pnpm, bans npm and has the scope CI.
    """
    text = fold(rule[:2000])
    terms = frozenset(to_stems(compile_cached(rf"{_DENIAL}|{_SCOPE}").sub(" ", text)))
    if len(rule) > 400:  # Too long to analyse, so it only ever equals its own text.
        return NormalizedRule(frozenset(), frozenset(), frozenset(), terms)
    for phrase, plain in _REPHRASE.items():
        text = compile_cached(phrase).sub(plain, text)
    if not terms.isdisjoint(get_rival_groups()):
        text = compile_cached(_IMPLIED).sub("", text)
    wanted: set[Phrase] = set()
    banned: set[Phrase] = set()
    scope: set[str] = set()
    for clause in compile_cached(_CLAUSE_END).split(text):
        if starts_with(_REASON, clause):
            continue
        denied = False
        for number, part in enumerate(compile_cached(_CONTRAST).split(clause)):
            head, *places = compile_cached(_SCOPE).split(part)
            head, denials = compile_cached(_DENIAL).subn(" ", head)
            denied = not denied if number else denials % 2 == 1
            options = head.split(" or ") if denied else [head]
            side = banned if denied else wanted
            side.update(filter(None, map(to_stems, options)))
            for word, place in zip(places[::2], places[1::2], strict=True):
                scope.update(to_stems(f"{word} {place}" if word in _ORDERING else place))
    return NormalizedRule(frozenset(wanted), frozenset(banned), frozenset(scope), terms)
