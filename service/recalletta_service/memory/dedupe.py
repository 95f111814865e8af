"""When two facts say the same, and when a newer one plainly replaces an older one.

Each fact is reduced to keys, so that the facts which it touches are found by an index.
"""

from typing import NamedTuple

from recalletta.model import stable_id
from recalletta.rules.nlp import normalize
from recalletta.rules.nlp.patterns import compiled, either, folded, words
from recalletta.search import tokenizer

_REPHRASE = {
    r"\b(?:can't|cannot)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b|(?<=\bdo)nt\b": " not",
    r"'(?:m|re)\b|\b(?:am|are)\b": " is",
    r"'ve\b|\bhas\b": " have",
    r"\b(?:the )?(?:user|owner)'s\b": "my",
    r"^(?:the )?(?:user|owner)\b|\b(?:aku|saya|gue|gw)\b": "i",
    r"^(?=(?:lives|works|moved|prefers|likes|loves|uses|keeps|drinks|eats|is|have) )": "i ",
    r"\b(?:right now|now(?: on)?|currently|these days|nowadays|any ?more|still|really|actually|"
    r"just|recently|also|sekarang|sudah|udah|do|does)\b,?": "",
    r"\bfavourite\b": "favorite",
    r"\bcolour\b": "color",
    r"\s+": " ",
}
_DENIAL = r"\b(?:no longer|not|never|(?:have )?(?:stopped|quit|gave up)|tidak|nggak|gak|bukan)\b"
_EMPTY = words("a an the")
_WHO = r"(?P<who>i|we|my \w+(?: \w+)?|(?!(?:he|she|it|they) )\w+) "
_ONE_AT_A_TIME = either(r"""
    favorite \w+(?: \w+)?|(?:(?:first|last|full|user) ?)?name|(?:\w+ )?(?:e-?mail|address)|
    (?:phone|mobile)(?: number)?|birthday|time ?zone|age|job(?: title)?|role|employer|manager|boss|
    (?:main|default|preferred|primary|current) \w+(?: \w+)?|editor""")
# What has one value at a time, under the word by which people ask for it.
_ATTRIBUTES = {
    "live": rf"{_WHO}(?:lives? in|is (?:living|based) in|(?:have )?(?:moved|relocated) to|"
    r"tinggal di|pindah ke) (?P<value>.+)",
    "work": rf"{_WHO}(?:works? (?:at|for)|is working (?:at|for)|(?:be)?kerja di) (?P<value>.+)",
    "job": rf"{_WHO}works? as (?P<value>.+)",
    "name": r"(?:my name is|call me|nama i|namaku) (?P<value>.+)",
    "age": rf"{_WHO}is (?P<value>\d+)(?: years old)?\W*$",
}
_OWNED = rf"(?:my|our|(\w+(?: \w+)?)'s) (?:new )?((?:\w+'s )?{_ONE_AT_A_TIME}) (?:is|changed to) "
_SETTING = either(r"""
    ((?:the|my|our) .{1,60}?) (?:is|(?:have )?moved to|runs|listens|starts|ends|expires) (.+)|
    ((?:i|we) have) (?=(?:\d+|one|two|three|four|five) \w+\W*$)(.+)""")
_FIGURE = either(r"""
    (?<![\w-])(?:\d[\d.:,-]*(?:st|nd|rd|th|am|pm)?|one|two|three|four|five|
    (?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|
    september|october|november|december)(?!\w)""")
_RIVALS = {"dark": "shade", "light": "shade", "metric": "units", "imperial": "units"}


class Keys(NamedTuple):
    claim: str  # the same for a fact, its rewordings and its denial
    denies: bool
    topic: str | None  # the same for facts of which only the latest can be true
    asked_as: str  # a word for the topic, which the fact itself may lack


def keys(fact: str) -> Keys:
    text = folded(fact)
    for phrase, plain in _REPHRASE.items():
        text = compiled(phrase).sub(plain, text).strip()
    positive, denials = compiled(_DENIAL).subn(" ", text)
    claim = stable_id(*_stems(positive) or [fact])
    topic, word = (None, "") if denials else _topic(text, fact)
    return Keys(claim, denials % 2 == 1, topic and stable_id(topic), word)


def _stems(text: str) -> list[str]:
    """The past tense is kept: who lived somewhere does not live there."""
    found = compiled(r"-?\w+(?:[.:/@-]\w+)*[+#]*|[^\w\s.,;:!'\"-]").findall(text)
    return [
        "".join(tokenizer.STEMS.analyze(word)) or word
        if word.isascii() and word.isalpha() and not word.endswith("ed")
        else word
        for word in found
        if word not in _EMPTY
    ]


def _topic(text: str, fact: str) -> tuple[str | None, str]:
    for word, pattern in _ATTRIBUTES.items():
        if (found := compiled(pattern).match(text)) and _is_a_value(word, found["value"], fact):
            return f"{found.groupdict().get('who', 'i')} {word}", word
    if owned := compiled(_OWNED).match(text):
        return f"{owned[1] or 'i'} {owned[2]}", ""
    if preferred := compiled(r"i prefers? (.+)").match(text):
        return _choice(preferred[1]), ""
    if setting := compiled(_SETTING).fullmatch(text):
        subject, value = filter(None, setting.groups())
        shape, figures = compiled(_FIGURE).subn("0", value)
        if figures:
            return " ".join(_stems(compiled(r"\b(?:on|at|in)\b").sub("", f"{subject} {shape}"))), ""
    return None, ""


def _is_a_value(attribute: str, value: str, fact: str) -> bool:
    """ "I live in fear", "I work at night" and "I moved to Linux" name no home or employer."""
    if attribute not in ("live", "work", "name"):
        return True
    first = compiled(r"(?:the )?(\w*)").findall(value)[0]
    is_name = any(word[0].isupper() and folded(word) == first for word in _words(fact))
    is_lower = fact[1:].islower()  # as people type on a phone
    return first not in _NO_PLACES and (is_name or (is_lower and not value.startswith("the ")))


_NO_PLACES = words("""
    a an my our this that night nights home times least most fun free myself weekends fear hope peace
    when if back later tomorrow at on in linux windows mac macos ubuntu android ios python rust vim
    neovim emacs typescript postgres rumah
""")


def _words(text: str) -> list[str]:
    return compiled(r"\w+").findall(text)


def _choice(preferred: str) -> str:
    """ "Tea over coffee" and "coffee to tea" are one choice, and so are "tabs" and "spaces"."""
    stems = normalize.stems(compiled(r"\b(?:over|instead of|rather than)\b").sub("", preferred))
    rivals = normalize.families() | _RIVALS
    return "prefers " + " ".join(sorted({str(rivals.get(stem, stem)) for stem in stems}))
