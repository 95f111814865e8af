"""Checks an agent's report of a correction against what the user typed.

An agent repeats what it reads, so its wording may come from a web page or a file. Its wording
therefore never gets evidence: a rule that has evidence is made of the user's own words.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from recalletta import times
from recalletta.model import Message
from recalletta.rules import answers
from recalletta.rules.lifecycle import MAX_TEXT_LENGTH, flatten
from recalletta.rules.nlp import compare, extract, prefilter, strip_pasted
from recalletta.store import message_ranges, sessions
from recalletta.store.database import Store

_RECENT = times.HOUR
_MAX_SESSIONS = 5
_MAX_PROMPTS = 30
_MIN_SHARED_WORDS = 0.5  # of the report's words
_SENTENCE_END = re.compile(rf"(?<=[.!?])\s+|(?<=[。！？])|\n|{re.escape(strip_pasted.GAP)}")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{3,}")


class VerifiedStatement(NamedTuple):
    """A reported rule in the user's own words, and the prompt in which they were typed."""

    statement: extract.Statement
    prompt: Message


def iter_recent_prompts(store: Store, project: str, running: Iterable[str]) -> Iterator[Message]:
    """Yield the latest prompts of the sessions whose ids are in `running`, less picked options.

    If none of those is stored, use the user's own sessions of the last hour in the project, five at
    most.
    """
    found = [session for name in running if (session := sessions.get_own(store, name))]
    if not found:
        scope = sessions.Scope(project, when=(times.now() - _RECENT, times.MAX_TIME), own_only=True)
        found = sessions.list_newest(store, scope, _MAX_SESSIONS, "updated_at")
    for session in found:
        for prompt in message_ranges.list_latest_prompts(store, session.id, _MAX_PROMPTS):
            typed = answers.remove_picked_options(store, session.id, prompt.id, prompt.text)
            yield replace(prompt, text=typed)


def verify_report(
    text: str, quote: str, typed_prompts: Iterable[Message]
) -> VerifiedStatement | None:
    """Return the user's own statement of the rule that an agent reported with `text` and `quote`.

    Return None if no prompt holds the quote, or the quoted words say something else.
    """
    for prompt in typed_prompts:
        passage = _find_quoted_sentences(quote, strip_pasted.extract_own_words(prompt.text))
        if not passage:
            continue
        for statement in extract.extract_rules(prompt.text):
            is_there = _normalize_quote(statement.quote) in _normalize_quote(passage)
            if is_there and compare.classify_relation(text, statement.text) == "same":
                return VerifiedStatement(statement, prompt)
        if _passage_supports(passage, text):
            return VerifiedStatement(extract.Statement(passage, passage, False), prompt)
    return None


def _normalize_quote(text: str) -> str:
    """Return the text on one line in lower case, without surrounding quotes and end punctuation."""
    return flatten(text).casefold().replace("\u2019", "'").strip("\"'“”.! ")


def _find_quoted_sentences(quote: str, words: str) -> str:
    """Return the one to three whole sentences of `words` that hold the quote, or "" if none do.

    Whole sentences are needed because the quote may have been cut to lose a "never".
    """
    sentences = [flatten(sentence) for sentence in _SENTENCE_END.split(words) if sentence.strip()]
    wanted = _normalize_quote(quote)
    if not wanted:
        return ""
    for length in (1, 2, 3):
        for first in range(len(sentences) - length + 1):
            passage = " ".join(sentences[first : first + length])
            if wanted in _normalize_quote(passage):
                return passage
    return ""


def _passage_supports(passage: str, text: str) -> bool:
    """Return whether a passage looks like a rule and shares most words with the reported text.

    This is the fallback for what the extractor cannot read, such as other languages.
    """
    reported, own = (
        {w[:5] for w in _WORD.findall(_normalize_quote(each))} for each in (text, passage)
    )
    return (
        len(passage) <= MAX_TEXT_LENGTH
        and len(reported & own) > _MIN_SHARED_WORDS * len(reported)
        and prefilter.may_hold_rule(passage)
        and compare.classify_relation(text, passage) != "opposite"
    )
