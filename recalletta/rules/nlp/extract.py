"""Find the standing rules in an English prompt, without a model."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from recalletta.rules.nlp import conventions, imperatives
from recalletta.rules.nlp.lexicon import (
    ALL_PROJECTS,
    CRAFT,
    DONT,
    FILLER,
    FOR_ONCE,
    LASTING,
    PRODUCT,
    REMINDER,
    THIS_PROJECT,
    TOOL,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import compiled, either, has, starts
from recalletta.rules.nlp.strip_pasted import GAP, own_words


class Statement(NamedTuple):
    text: str
    """The rule as one line that stands by itself."""
    quote: str
    """The sentence that the user typed."""
    everywhere: bool


_FORMS = (
    *(
        imperatives.absolute,
        imperatives.order,
        imperatives.ban,
        imperatives.choice,
        imperatives.reversal,
        imperatives.on_occasion,
    ),
    *(
        conventions.custom,
        conventions.taste,
        conventions.norm,
        conventions.slogan,
        conventions.insistence,
    ),
)
_LONGEST = 300
_MOST_SENTENCES = 40
_MOST_CLAUSES = 6

_SENTENCE_END = r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.) +|\n"
_CLAUSE_END = either(rf"""
    [,;:] | [-–—]+ |—|\.\.\. ?|\((?=always|never|we )|
    \ (?=(?:and|but|so) (?:also |please )?(?:always|never|remember|we|stop|{DONT}|{LASTING})\b|
    (?:btw|please|pls|from now on|going forward) \w|
    (?<=wrong )\w|(?<=again )(?:always|never|use|we|{DONT}) )""")
_NEXT_MATTER = rf"(,? (?:and|but|also|btw),? (?=.*\b(?:{LASTING}))|[,;] (?=(?:{LASTING}),? \w))"
_BULLET = r"^(?:[-*•]|\d{1,2}[.)]) "
_SPELLING = {
    r"’": "'",
    r"\b(?:alwyas|allways|alway|alwasy|alwais|aways)\b": "always",
    r"\b(?:nevr|nver|neevr|nevre)\b": "never",
    r"\b(?:dont|do'nt|dnt|dotn)\b": "don't",
    r"(?<![\w-])u(?= [a-z])": "you",
    r"\bb4\b": "before",
    r"\*\*": "",
    _BULLET: "",
}
_REQUEST = rf"(?:can|could|would|will) (?:you|we) (?:please )?(?=stop|quit|(?:always|never|not) {WORK_VERB})"
# Ways of addressing an order to the agent, and what is left of each in a plain imperative.
_ADDRESS = {
    _REQUEST + "not ": "don't ",
    _REQUEST: "",
    r"we (?:should|must|need to|have to) (?=always|never)|let'?s (?=always|never|stop|standardi|stick)": "",
    r"(?:you (?:should|must|may)(?: not|n'?t)|i don'?t want you to|try not to|not to) ": "don't ",
    r"you(?:'re| are) not (?:allowed|supposed) to |i never want you to ": "never ",
    r"under no circumstances?(?: should you)? ": "never ",
    r"(?:make sure|be sure|ensure)(?: that)? (?:to|you) |don'?t forget to |try to ": "",
    r"i(?: want| need| expect|'d like| would like) you to ": "",
    r"you(?: should| must| need to| have to| are to|'re supposed to) ": "",
    r"(?:be using|let'?s use(?=.*\b(?:not|instead|for \w+ing)\b)) ": "use ",
    r"be running ": "run ",
    r"(?:make sure|ensure)(?: that)? (?=all new|every new|any new|new|every (?:commit|pr)\b)": "",
    r"make it a (?:habit|rule) to ": "always ",
}
_TRAILING = (
    r"(?:[ ,]+(?:please|pls|plz|thanks|thank you|thx|ok|okay|ffs|dammit|btw|though))*[ ,;:.!?]*$"
)
_ASIDE = r"[,;] (?:and )?(?:forget what i said|can you|could you|now |thanks|i(?:'ve)? told you|you keep)"
# What follows such words is content that was asked for, or someone else's opinion.
_FRAME = either(r"""
    \b(?:saying|(?<!i )says?|stating|text|title|heading|label|prompt|example|whether|
    suppose|imagine|option)\b""")
_REPLACED = rf"\b(?:{DONT} use|never use|stop using) [^,]{{1,60}}[.!] use [^?]{{1,60}}$"
_PROGRAM_STATE = either(r"""
    (?:\w+ ){0,8}(?:if|when|once) (?!you|i (?:say|ask)|in doubt|unsure|
    (?:\w+ )?(?:tests?|ci|lint\w*|build)\b)""")
_WIDENS = rf"(?:(?:and )?(?:this|that|same|do that|i mean)\b.{{0,30}})?\b{ALL_PROJECTS}\W*$"
_LEANS_BACK = r"^(?:\S+ ){1,4}(?:it|them|that|those|there)$"
_CONDITION = r"(?:if|when|whenever|for|in|on|before|after|inside|under)\b"
_COMPLAINT = r"\byou (?:keep|always|still|constantly)\b|\byou\b.*\bagain\b|^how many times"


def rules_in(prompt: str) -> list[Statement]:
    """The standing rules that the user states in their own words, in order, each once."""
    found: dict[str, Statement] = {}
    lead, in_list = "", False
    sentences = list(islice(_sentences(own_words(prompt)), _MOST_SENTENCES))
    for quote, following in pairwise([*sentences, ""]):
        is_item = starts(_BULLET, quote)
        if in_list and not is_item:
            lead = ""
        if len(quote) <= _LONGEST and (text := _rule_of(quote, lead)):
            everywhere = has(rf"\b{ALL_PROJECTS}", f"{lead} {quote}".strip()) or starts(
                _WIDENS, following
            )
            found.setdefault(text, Statement(text, quote, everywhere))
        in_list = is_item and bool(lead)
        if not in_list:
            leads = quote.endswith(":") or has(_COMPLAINT, quote[:_LONGEST])
            lead = quote[-_LONGEST:] if leads else ""
    return list(found.values())


def _sentences(text: str) -> Iterator[str]:
    """A ban and its replacement stay together: "Don't use npm. Use pnpm." is one rule."""
    held = ""
    for sentence in filter(None, map(str.strip, compiled(_SENTENCE_END).split(text))):
        pair = f"{held} {sentence}"
        if len(pair) <= _LONGEST and has(_REPLACED, pair) and pair in text:
            held = pair
            continue
        if held:
            yield held
        held = sentence
    if held:
        yield held


def _rule_of(sentence: str, lead: str) -> str | None:
    """The rule runs from the first clause that states one to the end of the sentence.

    `lead` is the heading or complaint that the sentence comes under.
    """
    sentence = compiled(r"[.!] use ").sub(", use ", " ".join(sentence.split()))
    for typo, word in _SPELLING.items():
        sentence = compiled(typo).sub(word, sentence)
    if GAP in sentence or not sentence.isprintable() or sentence.endswith(":"):
        return None
    if "?" in sentence[-3:] and not has(rf"{_REQUEST}|, ok(?:ay)?\?|^how many times", sentence):
        return None
    for before, clause in _clauses(sentence):
        if has(_FRAME, compiled(REMINDER).sub("", before)) or starts(
            _PROGRAM_STATE, _plain(before)[0]
        ):
            return None
        text, lasting = _plain(clause)
        lasting = lasting or _plain(before)[1] or _plain(lead)[1] or has(_COMPLAINT, lead + before)
        if has(rf"\b{FOR_ONCE}\b", text if lasting else f"{lead} {before}{text}"):
            continue
        if (_about_the_product(text) and not lasting) or not any(
            form(text, lasting) for form in _FORMS
        ):
            continue
        if _continues_a_task(before, text) and not lasting:
            return None
        if starts(_CONDITION, _plain(before)[0]) or has(_LEANS_BACK, text):
            text = _plain(sentence)[0]  # The rule cannot do without what came before it.
        return _tidy(text)
    return None


def _clauses(sentence: str) -> Iterator[tuple[str, str]]:
    yield "", sentence
    for pause in islice(compiled(_CLAUSE_END).finditer(sentence), _MOST_CLAUSES):
        clause = sentence[pause.end() :]
        yield sentence[: pause.end()], clause.partition(")")[0] if pause[0] == "(" else clause


def _plain(clause: str) -> tuple[str, bool]:
    """A clause without what only leads up to it, and whether that said it is meant to last."""
    first, *others = compiled(_NEXT_MATTER).split(clause, 1)
    first, cues = compiled(rf",? ?\b(?:{LASTING}|{ALL_PROJECTS})\b[,:]?").subn("", first)
    text, lasting = first + "".join(others), cues > 0
    while True:
        shorter = text = text.lstrip(" ,:;!.—–-")
        if lead := compiled(
            rf"(?:({REMINDER}|{LASTING})|({THIS_PROJECT})|{FILLER})(?![\w'-])"
        ).match(text):
            shorter = text[lead.end() :]
            if lead[1]:
                lasting = lasting or not starts("remember to|i (?:just )?(?:said|asked)", lead[1])
            elif lead[2]:
                lasting = lasting or not starts(
                    r",? (?:add|fix|update|create|run|make|remove)", shorter
                )
        for address, left in _ADDRESS.items():
            shorter = compiled(rf"^(?:{address})").sub(left, shorter)
        if shorter == text:
            return compiled(_TRAILING).sub("", compiled(_ASIDE).split(text)[0]), lasting
        text = shorter


def _about_the_product(text: str) -> bool:
    return has(rf"\b{PRODUCT}\b", text) and not has(
        rf"\b(?:{CRAFT}|{TOOL}|{THIS_PROJECT}|(?:always|never) use|use our)\b", text
    )


def _continues_a_task(before: str, text: str) -> bool:
    """In "fix the parser, don't add dependencies" the second half is about the first."""
    task = _plain(before)[0]
    asked = imperatives.is_command(task) or starts("implement|can you|let'?s", task)
    return asked and not has(r"\b(?:always|never|ever|we|any ?more)\b", text)


def _tidy(text: str) -> str:
    """Start with a capital, unless the first word is a name or a path."""
    is_name = starts(rf"{TOOL}\b|\S*[./_]", text) or not text.split()[0].islower()
    return text if is_name else text[0].upper() + text[1:]
