"""Finds the standing rules in an English prompt, without a model."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from recalletta.rules.nlp import conventions, imperatives
from recalletta.rules.nlp.lexicon import (
    ALL_PROJECTS,
    DONT,
    FILLER,
    FOR_ONCE,
    LASTING,
    PRODUCT,
    REMINDER,
    THIS_PROJECT,
    TOOL,
    TOPICS,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, starts_with
from recalletta.rules.nlp.strip_pasted import GAP, extract_own_words


class Statement(NamedTuple):
    """A rule that was found in a prompt, with the words that stated it."""

    text: str
    """The rule as one line that stands by itself."""
    quote: str
    """The sentence that the user typed."""
    everywhere: bool
    """Whether the user said that the rule is for all projects."""


# The sentence forms of a rule. Each takes a clause, and whether the user said that it is to last.
_FORMS = (
    imperatives.is_always_or_never,
    imperatives.is_standing_order,
    imperatives.is_ban,
    imperatives.is_choice,
    imperatives.is_reversal,
    imperatives.is_conditional_order,
    conventions.is_team_practice,
    conventions.is_preference,
    conventions.is_norm,
    conventions.is_slogan,
    conventions.is_other_demand,
)
_MAX_SENTENCE_LENGTH = 300  # characters
_MAX_SENTENCES = 40
_MAX_CLAUSES = 6

_SENTENCE_END = r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.) +|\n"
# A pause after which a rule may start: ", " or " and always ".
_CLAUSE_END = any_of(rf"""
    [,;:] | [-–—]+ |—|\.\.\. ?|\((?=always|never|we )|
    \ (?=(?:and|but|so) (?:also |please )?(?:always|never|remember|we|stop|{DONT}|{LASTING})\b|
    (?:btw|please|pls|from now on|going forward) \w|
    (?<=again )(?:always|never|use|we|{DONT}) )""")
# The start of a second instruction that has its own lasting cue: ", and from now on use uv".
_NEXT_INSTRUCTION = (
    rf"(,? (?:and|but|also|btw),? (?=.*\b(?:{LASTING}))|[,;] (?=(?:{LASTING}),? \w))"
)
_BULLET = r"^(?:[-*•]|\d{1,2}[.)]) "
# Typos, shorthand and markup, each with its replacement.
_TYPOS = {
    r"’": "'",
    r"\b(?:alwyas|allways|alway|alwasy|alwais|aways)\b": "always",
    r"\b(?:nevr|nver|neevr|nevre)\b": "never",
    r"\b(?:dont|do'nt|dnt|dotn)\b": "don't",
    r"(?<![\w-])u(?= [a-z])": "you",
    r"\bb4\b": "before",
    r"\*\*": "",
    _BULLET: "",
}
# A question that is really an order: "can you stop", "could you always run".
_REQUEST = rf"(?:can|could|would|will) (?:you|we) (?:please )?(?=stop|quit|(?:always|never|not) {WORK_VERB})"
# Ways of addressing an order to the agent, and what is left of each in a plain imperative:
# "you should not" becomes "don't".
_ADDRESS = {
    _REQUEST + "not ": "don't ",
    _REQUEST: "",
    r"we (?:should|must|need to|have to) (?=always|never)|let'?s (?=always|never|stop|stick)": "",
    r"(?:you (?:should|must|may)(?: not|n'?t)|i don'?t want you to|try not to|not to) ": "don't ",
    r"you(?:'re| are) not (?:allowed|supposed) to |i never want you to ": "never ",
    r"under no circumstances?(?: should you)? ": "never ",
    r"(?:make sure|be sure|ensure)(?: that)? (?:to|you) |don'?t forget to |try to ": "",
    r"i(?: want| need| expect|'d like| would like) you to ": "",
    r"you(?: should| must| need to| have to| are to|'re supposed to) ": "",
    r"(?:be using|let'?s use(?=.*\b(?:not|instead|for \w+ing)\b)) ": "use ",
    r"(?:make sure|ensure)(?: that)? (?=all new|every new|any new|new|every (?:commit|pr)\b)": "",
    r"make it a (?:habit|rule) to ": "always ",
}
# Polite words and punctuation at the end of a clause: ", thanks!".
_TRAILING = (
    r"(?:[ ,]+(?:please|pls|plz|thanks|thank you|thx|ok|okay|ffs|dammit|btw|though))*[ ,;:.!?]*$"
)
# The start of a remark that follows a rule and is no part of it: ", can you".
_ASIDE = r"[,;] (?:and )?(?:forget what i said|can you|could you|now |thanks|i(?:'ve)? told you|you keep)"
# What follows such a word is requested content or someone else's opinion: "saying", "suppose".
_FRAME = any_of(r"""
    \b(?:saying|(?<!i )says?|stating|text|title|heading|label|prompt|example|whether|
    suppose|imagine|option)\b""")
# A ban followed by its replacement: "Don't use npm. Use pnpm."
_REPLACED = rf"\b(?:{DONT} use|never use|stop using) [^,]{{1,60}}[.!] use [^?]{{1,60}}$"
# A condition about the program, not about the work: "if the list is empty".
_PROGRAM_STATE = any_of(r"""
    (?:\w+ ){0,8}(?:if|when|once) (?!you|i (?:say|ask)|in doubt|unsure|
    (?:\w+ )?(?:tests?|ci|lint\w*|build)\b)""")
# A following sentence that extends the rule to all projects: "That goes for all my projects."
_WIDENS = rf"(?:(?:and )?(?:this|that|same|do that|i mean)\b.{{0,30}})?\b{ALL_PROJECTS}\W*$"
# A short rule that ends in a pronoun, and so needs the words before it: "never edit them".
_ENDS_IN_PRONOUN = r"^(?:\S+ ){1,4}(?:it|them|that|those|there)$"
# The first word of a condition or a scope: "when", "in".
_CONDITION = r"(?:if|when|whenever|for|in|on|before|after|inside|under)\b"
# A complaint that shows that the next instruction is meant to last: "you keep".
_COMPLAINT = r"\byou (?:keep|always|still|constantly)\b|\byou\b.*\bagain\b|^how many times"


def extract_rules(prompt: str) -> list[Statement]:
    """Return the standing rules that the user states in their own words, in order, each once."""
    found: dict[str, Statement] = {}
    lead = ""
    in_list = False
    sentences = list(islice(_split_sentences(extract_own_words(prompt)), _MAX_SENTENCES))
    for quote, following in pairwise([*sentences, ""]):
        is_item = starts_with(_BULLET, quote)
        if in_list and not is_item:
            lead = ""
        if len(quote) <= _MAX_SENTENCE_LENGTH and (text := _extract_rule(quote, lead)):
            names_all_projects = contains(rf"\b{ALL_PROJECTS}", f"{lead} {quote}".strip())
            everywhere = names_all_projects or starts_with(_WIDENS, following)
            found.setdefault(text, Statement(text, quote, everywhere))
        in_list = is_item and bool(lead)
        if not in_list:
            leads = quote.endswith(":") or contains(_COMPLAINT, quote[:_MAX_SENTENCE_LENGTH])
            lead = quote[-_MAX_SENTENCE_LENGTH:] if leads else ""
    return list(found.values())


def _split_sentences(text: str) -> Iterator[str]:
    """Yield the sentences of a text. A ban stays with its replacement: "Don't use npm. Use pnpm." """
    previous = ""
    for sentence in filter(None, map(str.strip, compile_cached(_SENTENCE_END).split(text))):
        pair = f"{previous} {sentence}"
        if len(pair) <= _MAX_SENTENCE_LENGTH and contains(_REPLACED, pair) and pair in text:
            previous = pair
            continue
        if previous:
            yield previous
        previous = sentence
    if previous:
        yield previous


def _extract_rule(sentence: str, lead: str) -> str | None:
    """Return the text of the rule that a sentence states, or None if it states none.

    The rule runs from the first clause that has the form of one to the end of the sentence. `lead`
    is the heading or complaint that precedes the sentence.
    """
    sentence = compile_cached(r"[.!] use ").sub(", use ", " ".join(sentence.split()))
    for typo, word in _TYPOS.items():
        sentence = compile_cached(typo).sub(word, sentence)
    if GAP in sentence or not sentence.isprintable() or sentence.endswith(":"):
        return None
    if "?" in sentence[-3:] and not contains(
        rf"{_REQUEST}|, ok(?:ay)?\?|^how many times", sentence
    ):
        return None
    for before, clause in _split_at_pauses(sentence):
        if contains(_FRAME, compile_cached(REMINDER).sub("", before)) or starts_with(
            _PROGRAM_STATE, _strip_lead_in(before)[0]
        ):
            return None
        text, has_lasting_marker = _strip_lead_in(clause)
        has_lasting_marker = (
            has_lasting_marker
            or _strip_lead_in(before)[1]
            or _strip_lead_in(lead)[1]
            or contains(_COMPLAINT, lead + before)
        )
        if contains(rf"\b{FOR_ONCE}\b", text if has_lasting_marker else f"{lead} {before}{text}"):
            continue
        if (_is_about_product(text) and not has_lasting_marker) or not any(
            form(text, has_lasting_marker) for form in _FORMS
        ):
            continue
        if _continues_task(before, text) and not has_lasting_marker:
            return None
        if starts_with(_CONDITION, _strip_lead_in(before)[0]) or contains(_ENDS_IN_PRONOUN, text):
            text = _strip_lead_in(sentence)[0]  # The rule cannot do without what came before it.
        return capitalize(text)
    return None


def _split_at_pauses(sentence: str) -> Iterator[tuple[str, str]]:
    """Yield a sentence split in two at each place where a rule may start, as (before, rest)."""
    yield "", sentence
    for pause in islice(compile_cached(_CLAUSE_END).finditer(sentence), _MAX_CLAUSES):
        clause = sentence[pause.end() :]
        yield sentence[: pause.end()], clause.partition(")")[0] if pause[0] == "(" else clause


def _strip_lead_in(clause: str) -> tuple[str, bool]:
    """Return a clause as a bare imperative, and whether the removed words said that it lasts.

    Fillers, forms of address and trailing remarks are removed. "From now on, please use uv" gives
    ("use uv", True).
    """
    first, *others = compile_cached(_NEXT_INSTRUCTION).split(clause, 1)
    first, cues = compile_cached(rf",? ?\b(?:{LASTING}|{ALL_PROJECTS})\b[,:]?").subn("", first)
    text = first + "".join(others)
    has_lasting_marker = cues > 0
    while True:
        shorter = text = text.lstrip(" ,:;!.—–-")
        if lead := compile_cached(
            rf"(?:({REMINDER}|{LASTING})|({THIS_PROJECT})|{FILLER})(?![\w'-])"
        ).match(text):
            shorter = text[lead.end() :]
            if lead[1]:
                has_lasting_marker = has_lasting_marker or not starts_with(
                    "remember to|i (?:just )?(?:said|asked)", lead[1]
                )
            elif lead[2]:
                has_lasting_marker = has_lasting_marker or not starts_with(
                    r",? (?:add|fix|update|create|run|make|remove)", shorter
                )
        for address, left in _ADDRESS.items():
            shorter = compile_cached(rf"^(?:{address})").sub(left, shorter)
        if shorter == text:
            without_aside = compile_cached(_ASIDE).split(text)[0]
            return compile_cached(_TRAILING).sub("", without_aside), has_lasting_marker
        text = shorter


def _is_about_product(text: str) -> bool:
    """Return whether a clause is about what the program shows, like "always show the button"."""
    return contains(rf"\b{PRODUCT}\b", text) and not contains(
        rf"\b(?:{TOPICS}|{TOOL}|{THIS_PROJECT}|(?:always|never) use|use our)\b", text
    )


def _continues_task(before: str, text: str) -> bool:
    """Return whether the clause `text` only qualifies the one-off task in `before`.

    In "fix the parser, don't add dependencies" the second half is about the first.
    """
    task = _strip_lead_in(before)[0]
    asked = imperatives.is_command(task) or starts_with("implement|can you|let'?s", task)
    return asked and not contains(r"\b(?:always|never|ever|we|any ?more)\b", text)


def capitalize(text: str) -> str:
    """Return the text with a capital first letter, unless its first word is a name or a path."""
    is_name = starts_with(rf"{TOOL}\b|\S*[./_]", text) or not text.split()[0].islower()
    return text if is_name else text[0].upper() + text[1:]
