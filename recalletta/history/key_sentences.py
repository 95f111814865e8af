"""Picks the sentences that state a decision, a correction, a failure, a fix or unfinished work.

The cues are English. In another language a digest still has its topics, tools, files, answers to
questions, to-dos and failed commands. A sentence that is in doubt is left out.
"""

import re
from collections.abc import Iterator
from itertools import filterfalse

from recalletta.search.stopwords import STOP_WORDS
from recalletta.text import one_line

MAX_LENGTH = 240
_MIN_WORDS = 3
_MAX_INPUT = 8000

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_MARKUP = re.compile(r"^(?:[-*+•]|\d+[.)]|#+)\s+|\*\*")
_BOLD_LINE = re.compile(r"\*\*[^*:]{1,40}\*\*")  # serves as a heading
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^)\s]+\)")
_BOUNDARY = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<!\.\.)\s+(?=[A-Za-z`\"'(])")
_TERM = re.compile(r"[^\W_]\w+")
_STEM_LENGTH = 6
_VAGUE_WORDS = STOP_WORDS | frozenset(
    """actually agreed all already approach change changed changes chose decided decision don drop
    first fix fixed going here instead issue just keep let like ll make need new no not now ok okay
    one option please prefer problem rather recommended same stick still switch switched thing use
    used uses using ve want way went yeah yes""".split()  # noqa: SIM905
)


def _compile_cue(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case, and accepts straight and curly apostrophes."""
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


_OPENING = r"^(?:(?:no|nope|actually|please|ok|okay|yes|yeah|so|and|but|then|just)\b[,.:! ]+)*"

# The agent says what it is about to do, which may never happen.
NARRATION = _compile_cue(
    r"\b(?:let me|let's|i'll|i will|i'm (?:going|\w+ing)|i am \w+ing|(?:i|we) (?:need|want) to)\b"
    r"|^(?:now|next|first),? i\b"
)
_REQUEST = _compile_cue(rf"{_OPENING}(?:can|could) (?:we|you)\b|\w+ [^\s?:]+$")
_DOUBT = _compile_cue(
    r"\b(?:maybe|perhaps|probably|likely|might|could|would|i (?:think|guess|wonder|suspect)"
    r"|consider|not sure|seems?|whether|either|unless|haven't decided|not (?:yet )?decided|to be decided)\b"
    r"|^(?:if|should|can|do|does|is|are|why|what|how)\b(?! not)|\bor$"
    r"|\b(?:keep|use|drop|rename) (?:it|this|that)\b"  # its subject was named elsewhere
)
USER_DECISION = _compile_cue(
    r"\b(?:(?:we|i)(?:'ve| have)? (?:decided|chose|settled on|agreed)|decision(?: is|:)|from now on"
    r"|(?:let'?s|we'll|we will|we should|we must|we need to|i want to|i'd like to) (?:just |not |only )?"
    r"(?:use|go with|stick|switch|drop|keep(?! \w+ing\b)|get rid of|rename|replace))\b"
    rf"|{_OPENING}(?:(?:don'?t|do not|never|always) )?"
    r"(?:use|prefer|keep(?! \w+ing\b)|stick (?:to|with)|go with|switch (?:\S+ ){1,4}to)\b"
    r"|\b(?:let'?s|please|we should|we need|i want|i'd like|make it)\b.*\b(?:instead|rather than)\b"
    r"|\binstead[.!]?$"
)
AGENT_DECISION = _compile_cue(
    r"\b(?:(?<!since )(?<!when )(?<!after )(?:i|we)(?:'ve| have)? "
    r"(?:decided|chose|opted|settled on|agreed|went with|switched)"
    r"|(?:the|our) decision (?:is|was) (?:to|that))\b|^(?:\w+ )?decision: "
    r"|^(?:decided|chose|opted|settled on|went with|going with"
    r"|switched .* (?:for|to avoid|because|since|so)|switched from) "
    r"|\b(?:now uses?|used|kept)\b.{1,80}\b(?:instead of|rather than)\b.{1,120}"
    r"\b(?:because|since|so that|so|to avoid)\b"
)
DECISION_HEADING = _compile_cue(r"(?:\d+\. )?(?:(?:key|design|technical) )*decisions?(?: made)?:?")
# Under such a heading, a mere description has none of these.
CHOICE = _compile_cue(r"\b(?:instead|rather|because|since|so|not|no|never|only|over|use|keep)\b")
# It takes back what was just said or done, even without naming it.
OBJECTION = _compile_cue(
    rf"{_OPENING}(?:no(?:pe)?\b(?! (?:problem|worries))|actually|wait|stop|wrong|revert|undo"
    r"|don'?t|do not|scratch that|never ?mind|on second thought|that's (?:not|wrong))"
    r"|\binstead\b(?! of)|\bchanged my mind\b"
)
CORRECTION = _compile_cue(
    r"\b(?:actually|instead|rather|revert\w*|undo|roll(?:ed)? back|no longer|any ?more|get rid of"
    r"|remove[ds]?|drop(?:ped)?|replace[ds]?|rename[ds]?|switch(?:ed)?|changed?|moved?|make it"
    r"|should(?:n't| not| be)|don'?t|do not|now uses?)\b"
)
# The user tells the agent to take another way, perhaps without naming the way so far.
CHANGE = _compile_cue(
    rf"(?:{_OPENING}|[,;:—–] (?:so |then |just |please )*"
    r"|\b(?:let'?s|we'll|we should|(?:can|could) (?:we|you)) )"
    r"(?:just )?(?:go (?:with|back to)|switch (?:\S+ ){0,4}to(?! main| master|.* branch)"
    r"|(?:replace|swap) .{1,80} (?:with|for|by)"
    r"|(?:change|move|migrate|revert) (?:it|this|that|back|over|everything) (?:back )?to"
    r"|use(?= (?!the |your |\S+ (?:skill|tool|agent)))|make it an?(?! bit| little)"
    r"|stop using|get rid of|ditch|scrap|rip out) \S"
    r"|\binstead[.!?]?$|\bchanged my mind\b|\bchange of plans?\b"
)
# The agent reports that something earlier no longer holds.
REVERSAL = _compile_cue(
    r"^(?:i(?:'ve| have)? )?(?:reverted|replaced|switched|removed|dropped|renamed|changed|moved)\b"
    r"|\b(?:no longer|now uses?)\b"
)
FAILURE = _compile_cue(
    r"\b(?:root cause(?: (?:is|was) (?:that|an?|the|in)\b|:)"
    r"|(?:the|real) (?:problem|issue|bug|cause|culprit) (?:is|was)(?: that|:)"
    r"|fail(?:s|ed|ing) (?:because|since|due)|(?:did|does)(?: not|n't) work because"
    r"|(?:is|was) caused by)"
)
FIX = _compile_cue(
    r"^(?:i(?:'ve| have)? )?(?:fixed|resolved|solved)\b.{3,} by \w+ing\b"
    r"|^(?:the )?fix(?: was|:) |^(?:this|that|it) (?:is|was) (?:fixed|resolved|solved) by"
)
UNFINISHED = _compile_cue(
    r"\b(?:still (?:needs?|have to|has to|fail(?:s|ing)|missing|open)|left to do|remains? to be"
    r"|not yet (?:\w+ed|done|run|written)(?!:)|you(?:'ll| will) (?:still |also )?need to|next step is"
    r"|(?:i|we) (?:have not|haven't|could not|couldn't))\b|^(?:remaining|next steps?|todo): \S"
)
UNFINISHED_HEADING = _compile_cue(
    r"(?:\d+\. )?(?:next steps?|remaining(?: (?:work|tasks|steps|items))?|pending(?: tasks)?|to ?dos?"
    r"|follow-?ups?|still to do|what's (?:left|next)):?"
)
NO_TASK = _compile_cue(r"^(?:no|none|nothing|you can)\b|(?<!you) will\b")
# It announces a summary, and says nothing itself.
_LEAD_IN = _compile_cue(
    r"^here(?:'s| is| are) (?:a |the )?(?:\w+ )?(?:summary|what|changes)\b.{0,40}:$"
)
# A short sentence that says only that the work is over or that its checks pass.
_STATUS = _compile_cue(
    r"^(?=.{,70}$)(?:perfect|great|excellent|(?:[\w,]+ ){0,6}"
    r"(?:pass(?:es|ed|ing)?|clean|green|done|complete)(?: now| successfully)?)[.!]$"
)
# A sentence that matches AGENT_DECISION, REVERSAL, FAILURE or FIX holds one of these.
_CUE_WORDS = (
    *("deci", "chose", "opted", "settled", "agreed", "went with", "going with", "switched"),
    *("instead of", "rather than", "reverted", "replaced", "removed", "dropped", "renamed"),
    *("changed", "moved", "no longer", "now use", "cause", "culprit", "problem", "issue ", "bug "),
    *("fail", "fix", "solved"),
)


def split_statements(text: str, *, with_requests: bool = False) -> Iterator[tuple[str, str]]:
    """Yield (sentence, heading above it) for each statement in a message's first 8,000 characters.

    Code, tables, quotes, questions and very short sentences are left out. `with_requests` keeps
    those that may still ask for something: "Can we ...?" and "Use SQLite."
    """
    heading = ""
    for raw in _FENCED.sub("", text[:_MAX_INPUT]).split("\n"):
        if not (raw := raw.strip()) or raw.startswith(("|", ">", "<")):
            continue
        line = _LINK.sub(r"\1", _MARKUP.sub("", raw))
        if raw.startswith("#") or (len(line) < 40 and raw.endswith((":", "**"))):
            heading = line
            continue
        if not _MARKUP.match(raw) and heading.endswith(":"):
            heading = ""
        for sentence in _BOUNDARY.split(line):
            if (not sentence.endswith(("?", ":")) and sentence.count(" ") >= _MIN_WORDS - 1) or (
                with_requests and _REQUEST.match(sentence)
            ):
                yield sentence, heading


def read_opening(reply: str, limit: int, *, with_status: bool = True) -> str:
    """Return the start of a reply as one line, without code, tables, questions and narration.

    Without `with_status`, sentences such as "All tests pass." are left out too, since they hold
    only until the next edit.
    """
    parts: list[str] = []
    for raw in _FENCED.sub("|", reply[:_MAX_INPUT]).split("\n"):  # code goes as a table does
        if raw.lstrip().startswith(("|", ">", "<")):
            _drop_lead_ins(parts)
            continue
        if not any(map(str.isalnum, raw)) or raw.lstrip().startswith("#"):
            continue
        line = _LINK.sub(r"\1", _MARKUP.sub("", raw.strip()))
        sentences = filterfalse(NARRATION.search, _BOUNDARY.split(line))
        sentences = filterfalse(_LEAD_IN.search, sentences)
        if not with_status:
            sentences = filterfalse(_STATUS.search, sentences)
        if told := " ".join(sentence for sentence in sentences if not sentence.endswith("?")):
            end = ":" if _BOLD_LINE.fullmatch(raw.strip()) else ";"
            parts.append(told if told.endswith(tuple(".!?:;。：")) else told + end)
        else:
            _drop_lead_ins(parts)
        if sum(map(len, parts)) > limit:
            break
    _drop_lead_ins(parts)
    return one_line(" ".join(parts).rstrip(";"), limit)


def _drop_lead_ins(parts: list[str]) -> None:
    """Remove the last sentences while they end in a colon, since what they introduce is left out."""
    while parts and parts[-1].endswith((":", "：")):
        parts[-1:] = filter(None, [" ".join(_BOUNDARY.split(parts[-1])[:-1])])


def list_cued_statements(reply: str) -> list[tuple[str, str]]:
    """Return the statements of a reply that may hold a decision, a reversal, a failure or a fix.

    Each comes with its heading. Plain searches spare most of a long session the slower patterns.
    """
    lowered = reply[:_MAX_INPUT].lower()
    if not (present := [word for word in _CUE_WORDS if word in lowered]):
        return []
    return [
        (sentence, heading)
        for sentence, heading in split_statements(reply)
        if any(map(f"{heading} {sentence}".lower().__contains__, present))
    ]


def shorten(sentence: str) -> str:
    """Return a sentence as one line of at most 240 characters."""
    return one_line(sentence, MAX_LENGTH)


def is_firm(sentence: str, min_terms: int = 2) -> bool:
    """Return whether a sentence is free of doubt, and names enough to be understood alone."""
    return not _DOUBT.search(sentence) and len(find_terms(sentence)) >= min_terms


def find_terms(text: str) -> frozenset[str]:
    """Return the beginnings of the words that say what a text is about."""
    words = (word for word in _TERM.findall(text.lower()) if word not in _VAGUE_WORDS)
    return frozenset(word.removesuffix("s")[:_STEM_LENGTH] for word in words)


def share_subject(first: frozenset[str], second: frozenset[str]) -> bool:
    """Return whether two sets of terms have three in common, or a third of the smaller set."""
    shared = len(first & second)
    return shared > 0 and (shared >= 3 or 3 * shared >= min(len(first), len(second)))
