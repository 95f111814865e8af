"""Reduce a rule to what it asks for, what it bans, and where it applies."""

from functools import lru_cache
from typing import NamedTuple

from recalletta.knowledge.wording.patterns import compiled, either, folded, has, words

Terms = frozenset[str]


class Claims(NamedTuple):
    wanted: frozenset[Terms]
    banned: frozenset[Terms]
    scope: Terms
    terms: Terms


_EMPTY = words("""
    a an the i we you me us my our your it its they them this that these those is are be been am s do does
    to of with by as at from into and or nor but so please always ever only just again now actually really
    any all every each some should must can may will would shall need needs have has want like rather d ll
    use uses using used prefer prefers preferred stick go back switch switched ok okay fine allowed instead
    here make sure remember on forward going more anymore longer also too let lets re ve m feel free start
    directly straight add adding put write writing run running keep via there exclusively favor favour
    package manager dependencies dependency install installs installing indent indentation indenting
""")
_SYNONYMS = {
    "pull": "pr", "request": "", "reply": "answer", "response": "answer", "respond": "answer",
    "modify": "edit", "touch": "edit", "change": "edit", "remove": "delete", "linter": "lint",
    "folder": "", "directory": "", "dir": "", "git": "", "brief": "short", "concise": "short",
    "terse": "short", "two": "2", "four": "4", "postgresql": "postgres", "prs": "pr", "documentation": "doc",
}  # fmt: skip
_DENIAL = either(r"""
    \b(?:never|not|no(?! longer)|no longer|don'?t|doesn'?t|\w+n't|cannot|avoid|stop|quit|skip|hate|dislike|
    banned|forbidden|prohibited)\b""")
_NOWHERE = either(r"""
    \b(?:(?:in|for|on|across) (?:this|the|our|my|all|every|any)(?: of)?(?: my| our)?
    \ (?:repo|repositor|project|codebase)\w*|from now on|in (?:the )?future|(?:don'?t|do not|never) forget)\b|
    ^(?:no|nope)[,.!]""")
_CLAUSE = r"[,;:.!](?:\s|$)|\s[-–—]+\s|[()]|\bbut\b|\band (?=never|not|don|always|use)"
_CONTRAST = either(r"""
    \b(?:instead of|rather than|in place of|over|
    (?<=\w )(?<!do )(?<!does )(?<!should )(?<!must )(?<!are )(?<!is )(?<!'re )(?<!you )(?<!to )not)\b""")
_SCOPE = either(r"""
    (?<![\w-])(in|inside|within|under|for|on|when|whenever|while|if|
    before|after|without|unless|except|until)(?![\w-])""")
_ORDERING = words("before after without unless except until")
_REASON = r"\b(?:because|since|so that)\b.*"


def _stem(word: str) -> str:
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-3] + "y" if word.endswith("ies") else word[:-1]
    word = _SYNONYMS.get(word, word)
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) - len(ending) > 2:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] and word.isalpha() else word


def terms(text: str) -> Terms:
    """The stems of the words that carry meaning. Flags, paths and operators stay whole."""
    found = compiled(r"(?:--?|\.)?\w+(?:[./_-]\w+)*[+#]*|[=!&|?]{2,3}").findall(folded(text))
    return frozenset(_stem(word) for word in found if word not in _EMPTY) - {""}


@lru_cache(maxsize=8192)
def claims(rule: str) -> Claims:
    text = compiled(_REASON).sub("", compiled(_NOWHERE).sub(" ", folded(rule)))
    text = compiled(r"\b(?:switch\w*|mov\w+|migrat\w+) from (\S+) (?:back )?to (\S+)").sub(
        r"\2 instead of \1", text
    )
    text = compiled(r"\b(prefer \S+) to\b").sub(r"\1 over", text)
    text = compiled(r"^\s*instead of\b").sub("not", text)
    sides: tuple[set[Terms], set[Terms]] = (set(), set())
    scope: set[str] = set()
    for clause in compiled(_CLAUSE).split(text):
        if has(
            r"^\s*(?:it'?s|it is|it \w+s|they'?re|they are|that'?s)\b(?! (?:ok|okay|fine)\b)",
            clause,
        ):
            continue  # A reason, not a demand.
        denied = False
        for number, part in enumerate(compiled(_CONTRAST).split(clause)):
            head, *places = compiled(_SCOPE).split(part)
            denials = len(compiled(_DENIAL).findall(head))
            denied = denials % 2 == 1 if number == 0 else not denied
            for word, place in zip(places[::2], places[1::2], strict=True):
                if named := terms(place):
                    scope |= named | ({word} & _ORDERING)
            head = compiled(_DENIAL).sub(" ", head)
            options = head.split(" or ") if denied else [head]
            sides[denied].update(filter(None, map(terms, options)))
    every = terms(compiled(_SCOPE).sub(" ", compiled(_DENIAL).sub(" ", text)))
    return Claims(frozenset(sides[0]), frozenset(sides[1]), frozenset(scope), every)
