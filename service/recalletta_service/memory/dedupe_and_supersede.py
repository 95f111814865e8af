"""Keys that show when two facts say the same, or when a newer fact replaces an older one.

The keys are stored and indexed, so a new fact need not be compared with every old one.
"""

from typing import NamedTuple

from recalletta.model import stable_id
from recalletta.rules.nlp import normalize
from recalletta.rules.nlp.patterns import any_of, compile_cached, fold, word_set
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
_ARTICLES = word_set("a an the")
_WHO = r"(?P<who>i|we|my \w+(?: \w+)?|(?!(?:he|she|it|they) )\w+) "
_ONE_AT_A_TIME = any_of(r"""
    favorite \w+(?: \w+)?|(?:(?:first|last|full|user) ?)?name|(?:\w+ )?(?:e-?mail|address)|
    (?:phone|mobile)(?: number)?|birthday|time ?zone|age|job(?: title)?|role|employer|manager|boss|
    (?:main|default|preferred|primary|current) \w+(?: \w+)?|editor""")
# Attributes that have one value at a time, keyed by the word that a question would use.
_ATTRIBUTES = {
    "live": rf"{_WHO}(?:lives? in|is (?:living|based) in|(?:have )?(?:moved|relocated) to|"
    r"tinggal di|pindah ke) (?P<value>.+)",
    "work": rf"{_WHO}(?:works? (?:at|for)|is working (?:at|for)|(?:be)?kerja di) (?P<value>.+)",
    "job": rf"{_WHO}works? as (?P<value>.+)",
    "name": r"(?:my name is|call me|nama i|namaku) (?P<value>.+)",
    "age": rf"{_WHO}is (?P<value>\d+)(?: years old)?\W*$",
}
_OWNED = rf"(?:my|our|(\w+(?: \w+)?)'s) (?:new )?((?:\w+'s )?{_ONE_AT_A_TIME}) (?:is|changed to) "
_SETTING = any_of(r"""
    ((?:the|my|our) .{1,60}?) (?:is|(?:have )?moved to|runs|listens|starts|ends|expires) (.+)|
    ((?:i|we) have) (?=(?:\d+|one|two|three|four|five) \w+\W*$)(.+)""")
_FIGURE = any_of(r"""
    (?<![\w-])(?:\d[\d.:,-]*(?:st|nd|rd|th|am|pm)?|one|two|three|four|five|
    (?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|
    september|october|november|december)(?!\w)""")
_NOT_NAMES = word_set("""
    a an my our this that night nights home times least most fun free myself weekends fear hope peace
    when if back later tomorrow at on in linux windows mac macos ubuntu android ios python rust vim
    neovim emacs typescript postgres rumah
""")
_RIVALS = {"dark": "shade", "light": "shade", "metric": "units", "imperial": "units"}


class FactKeys(NamedTuple):
    """The digests by which a fact is compared with other facts."""

    claim: str  # the same for a fact, its rewordings and its denial
    denies: bool  # the fact is the negation of its claim
    topic: str | None  # the same for facts of which only the latest can be true
    topic_word: str  # a word to index the fact under, such as "live" for "I moved to Oslo"


def compute_keys(fact: str) -> FactKeys:
    """Return the keys that show whether a fact repeats, denies or supersedes another.

    The claim is a digest of the fact's normalized wording without its negation. The topic is a
    digest of the single-valued attribute that it sets, such as where the user lives, or None.
    """
    text = fold(fact)
    for phrase, plain in _REPHRASE.items():
        text = compile_cached(phrase).sub(plain, text).strip()
    positive, denials = compile_cached(_DENIAL).subn(" ", text)
    claim = stable_id(*_split_into_stems(positive) or [fact])
    topic, word = (None, "") if denials else _find_topic(text, fact)
    return FactKeys(claim, denials % 2 == 1, topic and stable_id(topic), word)


def _split_into_stems(text: str) -> list[str]:
    """Return the stems of a text's words, numbers and symbols, in order and without articles."""
    found = compile_cached(r"-?\w+(?:[.:/@-]\w+)*[+#]*|[^\w\s.,;:!'\"-]").findall(text)
    return [_stem(word) for word in found if word not in _ARTICLES]


def _stem(word: str) -> str:
    """Return an English word's stem. The past tense stays: "lived in" is not "lives in"."""
    if word.isascii() and word.isalpha() and not word.endswith("ed"):
        return "".join(tokenizer.STEMS.analyze(word)) or word
    return word


def _find_topic(text: str, fact: str) -> tuple[str | None, str]:
    """Return the single-valued attribute that a fact sets, and a word to search for it by.

    A newer fact on the same attribute supersedes an older one. For "I moved to Oslo" the result is
    ("i live", "live"), and for most facts (None, ""). `text` is the normalized form of `fact`.
    """
    for word, pattern in _ATTRIBUTES.items():
        if (found := compile_cached(pattern).match(text)) and _is_plausible_value(
            word, found["value"], fact
        ):
            return f"{found.groupdict().get('who', 'i')} {word}", word
    if owned := compile_cached(_OWNED).match(text):
        return f"{owned[1] or 'i'} {owned[2]}", ""
    if preferred := compile_cached(r"i prefers? (.+)").match(text):
        return _name_preference_topic(preferred[1]), ""
    if setting := compile_cached(_SETTING).fullmatch(text):
        subject, value = filter(None, setting.groups())
        shape, figures = compile_cached(_FIGURE).subn("0", value)
        if figures:
            return " ".join(
                _split_into_stems(compile_cached(r"\b(?:on|at|in)\b").sub("", f"{subject} {shape}"))
            ), ""
    return None, ""


def _is_plausible_value(attribute: str, value: str, fact: str) -> bool:
    """Return False if the value given for a home, employer or name does not look like a name.

    "I live in fear", "I work at night" and "I moved to Linux" name no home or employer. The values
    of other attributes always pass.
    """
    if attribute not in ("live", "work", "name"):
        return True
    first = compile_cached(r"(?:the )?(\w*)").findall(value)[0]
    is_name = any(word[0].isupper() and fold(word) == first for word in _split_words(fact))
    is_lower = fact[1:].islower()  # as people type on a phone
    return first not in _NOT_NAMES and (is_name or (is_lower and not value.startswith("the ")))


def _split_words(text: str) -> list[str]:
    """Return the words of a text, in their original case."""
    return compile_cached(r"\w+").findall(text)


def _name_preference_topic(preferred: str) -> str:
    """Return a topic that is the same for preferences among the same options.

    "Tea over coffee" and "coffee to tea" have one topic, and so do "tabs" and "spaces".
    """
    stems = normalize.to_stems(
        compile_cached(r"\b(?:over|instead of|rather than)\b").sub("", preferred)
    )
    rivals = normalize.get_rival_groups() | _RIVALS
    return "prefers " + " ".join(sorted({str(rivals.get(stem, stem)) for stem in stems}))
