"""Checking an agent's report of a correction against what the user typed.

An agent repeats what it reads, so its wording may come from a web page or a file. Evidence is
therefore never for its wording: a rule that has evidence is made of the user's own words.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recalletta import times
from recalletta.model import Message
from recalletta.rules.lifecycle import TEXT_LIMIT, flat
from recalletta.rules.nlp import compare, extract, prefilter, strip_pasted
from recalletta.store import messages, sessions
from recalletta.store.database import Store

_RECENT = times.HOUR
_MOST_SESSIONS = 5
_MOST_PROMPTS = 30
_LEAST_SHARED = 0.5  # of the report's words
_SENTENCE_END = re.compile(rf"(?<=[.!?])\s+|(?<=[。！？])|\n|{re.escape(strip_pasted.GAP)}")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{3,}")


class Said(NamedTuple):
    statement: extract.Statement
    prompt: Message


def prompts(store: Store, project: str, running: Iterable[str]) -> Iterator[Message]:
    """The latest prompts of the calling session, or of the project if that is not known."""
    found = [session for name in running if (session := sessions.own(store, name))]
    if not found:
        scope = sessions.Scope(project, when=(times.now() - _RECENT, times.LATEST), own=True)
        found = sessions.newest(store, scope, _MOST_SESSIONS, "updated_at")
    for session in found:
        latest = "AND type = 'prompt' ORDER BY number DESC LIMIT ?"
        yield from list(messages.select(store, session.id, latest, _MOST_PROMPTS))


def find(text: str, quote: str, typed_prompts: Iterable[Message]) -> Said | None:
    """The rule that the user stated in the quoted words, if it is the one that was reported."""
    for prompt in typed_prompts:
        passage = _around(quote, strip_pasted.own_words(prompt.text))
        for statement in extract.rules_in(prompt.text) if passage else ():
            is_there = _plain(statement.quote) in _plain(passage)
            if is_there and compare.relation(text, statement.text) == "same":
                return Said(statement, prompt)
        if passage and _says(passage, text):
            return Said(extract.Statement(passage, passage, False), prompt)
    return None


def _plain(text: str) -> str:
    return flat(text).casefold().replace("\u2019", "'").strip("\"'“”.! ")


def _around(quote: str, words: str) -> str:
    """The whole sentences that hold the quote, which may have been cut to lose a "never"."""
    sentences = [flat(sentence) for sentence in _SENTENCE_END.split(words) if sentence.strip()]
    wanted = _plain(quote)
    for length in (1, 2, 3) if wanted else ():
        for first in range(len(sentences) - length + 1):
            if wanted in _plain(passage := " ".join(sentences[first : first + length])):
                return passage
    return ""


def _says(passage: str, text: str) -> bool:
    """For what the extractor cannot read, such as other languages."""
    reported, own = ({w[:5] for w in _WORD.findall(_plain(each))} for each in (text, passage))
    return (
        len(passage) <= TEXT_LIMIT
        and len(reported & own) > _LEAST_SHARED * len(reported)
        and prefilter.is_rule_shaped(passage)
        and compare.relation(text, passage) != "opposite"
    )
