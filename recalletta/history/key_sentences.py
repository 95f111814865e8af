"""Picks the sentences that state a decision, a failure, a fix or unfinished work.

The cues are English. In another language a digest still has its topics, tools, files and failed
commands.
"""

import re
from collections.abc import Iterator

from recalletta.text import one_line

MAX_LENGTH = 240
_MIN_WORDS = 3
_MAX_INPUT = 8000

_FENCED = re.compile(r"^\s*(```|~~~).*?(?:^\s*\1|\Z)", re.MULTILINE | re.DOTALL)
_MARKUP = re.compile(r"^(?:[-*+•]|\d+[.)]|#+)\s+|\*\*")
_BOUNDARY = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)\s+(?=[A-Z`\"'(])")
_NARRATION = re.compile(r"(?:now |ok(?:ay)?,? |first,? )?let me\b", re.IGNORECASE)


def _compile_cue(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case, and accepts straight and curly apostrophes."""
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


DECISION = _compile_cue(
    r"\b(?:decided|decision(?: is|:)|chose|opted|settled on|agreed (?:on|to|that)|went with"
    r"|(?:let's|we'll|i'll|we will|i will|we should) (?:just )?(?:use|go with|stick|switch|drop)"
    r"|going with|switch(?:ed|ing) (?:\S+ ){0,4}to|from now on)\b"
    r"|^(?:(?:no|actually|please|ok|yes|let's|i'll),? )*(?:use|prefer|keep(?! \w+ing\b)|stick)\b"
    r"|\b(?:use[ds]?|using|kept)\b.{1,80}\b(?:instead of|rather than)\b"
)
FAILURE = _compile_cue(
    r"\b(?:root cause(?: is| was|:)|(?:problem|issue|bug|cause|culprit) (?:is|was)(?: \S+){4}"
    r"|fail(?:s|ed|ing) (?:because|with|since|due)|(?:did|does)(?: not|n't) work|(?:is|was) caused by)"
)
FIX = _compile_cue(
    r"^(?:i(?:'ve| have)? )?(?:fixed|resolved|solved)\b|\b(?:the fix(?: is| was|:)(?: \S+){4}"
    r"|(?:fixed|resolved|solved) (?:it |this |that )?by|(?:this|that) (?:fixe[sd]|resolve[sd]))|^fix:"
)
UNFINISHED = _compile_cue(
    r"\b(?:todo:|still (?:needs?|have to|has to|fail(?:s|ing)|missing|open)|left to do"
    r"|remains? to be|not yet|you(?:'ll| will) (?:still |also )?need to|next step is"
    r"|(?:i|we) (?:have not|haven't|did not|didn't|could not|couldn't))|^(?:remaining|next steps?): \S"
)
UNFINISHED_HEADING = _compile_cue(
    r"(?:next steps?|remaining(?: \w+)?|to ?dos?|follow-?ups?|still to do|what's (?:left|next)):?"
)


def split_statements(text: str) -> Iterator[tuple[str, str]]:
    """Yield (sentence, heading above it) for each statement in a message's first 8,000 characters.

    Code, tables, quotes, questions, "let me" narration and very short sentences are left out.
    """
    heading = ""
    for raw in _FENCED.sub("", text[:_MAX_INPUT]).split("\n"):
        if not (raw := raw.strip()) or raw.startswith(("|", ">", "<")):
            continue
        line = _MARKUP.sub("", raw)
        if raw.startswith("#") or (len(line) < 40 and raw.endswith((":", "**"))):
            heading = line
            continue
        if not _MARKUP.match(raw) and heading.endswith(":"):
            heading = ""
        for sentence in _BOUNDARY.split(line):
            is_statement = not (sentence.endswith(("?", ":")) or _NARRATION.match(sentence))
            if is_statement and sentence.count(" ") >= _MIN_WORDS - 1:
                yield one_line(sentence, MAX_LENGTH), heading
