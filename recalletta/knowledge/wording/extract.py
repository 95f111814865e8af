"""Find the standing rules in an English prompt, without a model."""

from typing import NamedTuple

from recalletta.knowledge.wording.patterns import compiled, has, starts
from recalletta.knowledge.wording.typed import GAP, own_words


class Statement(NamedTuple):
    text: str
    quote: str
    everywhere: bool


_FILLER = (
    r"^(?:(?:no|please|actually|also|and|from now on|i told you|in all my projects)\b[,:]? *)+"
)
_RULE = r"always |never |prefer |we (?:don'?t )?use |(?:don'?t|do not) use |stop \w+ing|use .*\b(?:not|instead of|again)\b"


def rules_in(prompt: str) -> list[Statement]:
    found = []
    for quote in compiled(r"(?<=[.!?]) +|\n").split(own_words(prompt)):
        text = compiled(_FILLER).sub("", quote).rstrip(".! ")
        if (
            len(quote) < 400
            and starts(_RULE, text)
            and GAP not in text
            and not has(r"\?|\b(?:yet|for now|this time)\b", text)
        ):
            found.append(
                Statement(text[0].upper() + text[1:], quote, has("all my projects", quote))
            )
    return found
