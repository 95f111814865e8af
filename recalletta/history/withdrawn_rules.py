"""Keeps an agent from taking a rule that no longer holds from the session in which it was stated.

Where we choose what to quote, the user's words and the agent's echo of them are cut out. A
transcript that is read whole keeps them, and gets a note. Words are compared by their letters and
digits alone, since excerpts, titles and digests each drop other markup.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from recalletta.history.key_sentences import find_terms, split_statements
from recalletta.model import Session
from recalletta.store import message_ranges, rule_overrides, rules
from recalletta.store.database import Store
from recalletta.text import one_line

MARK = "[a rule that has since been withdrawn]"

_MIN_MATCH = 12  # letters and digits
_SURE_MATCH = 40
_MAX_PROMPTS = 20  # before a quote's time, which is late if an agent or a model reported it
_MAX_REPLIES = 50
_MAX_NOTED = 5
_CHARACTER = re.compile(r"[^\W_]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_PART_START = re.compile(r"^|…|: ")  # where a quote may begin in the middle of a sentence
_CLOSING = re.compile(r"[.!?*`_)\"'。！？]*")
_PROMISE = re.compile(
    r"\b(?:always|never|from (?:now|here) on|going forward|in (?:the )?future|i['’]ll|i will"
    r"|won['’]t|understood|noted|got it|will do|remember|rule)\b",
    re.I,
)


@dataclass(frozen=True)
class WithdrawnRules:
    """The sentences in which some sessions state or echo a rule that no longer holds."""

    sentences: frozenset[str]  # each folded

    def cut(self, line: str) -> str:
        """Return a line with a mark in place of each of the sentences, be it whole or shortened."""
        if not self.sentences:
            return line
        offsets = [match.start() for match in _CHARACTER.finditer(line)]
        spans = sorted(span for s in self.sentences for span in _find_spans(line, offsets, s))
        parts: list[str] = []
        done = 0
        for start, end in spans:
            if not parts or _CHARACTER.search(line, done, max(done, start)):
                parts += (line[done:start].rstrip("*`_"), MARK)
            done = max(done, end)
        return "".join(parts) + line[done:]


def load(store: Store, project: str | None, sessions: Iterable[str]) -> WithdrawnRules:
    """Return what these sessions say of rules that were rejected, replaced or overridden here."""
    texts: list[str] = []
    for session in set(sessions):
        for quote, at in _list_quotes(store, project, session):
            own = [s for s in _split(quote) if len(_fold(s)) >= _MIN_MATCH]
            texts += (quote, *own, *_find_echoes(store, session, quote, at))
    return WithdrawnRules(frozenset(filter(None, map(_fold, texts))))


def list_notes(store: Store, session: Session) -> list[str]:
    """Return a warning for each of the last few withdrawn rules that a session states."""
    return [
        f'Note: do not follow "{one_line(quote, 80)}". That rule has since been withdrawn.'
        for quote, _ in _list_quotes(store, session.project, session.id)[-_MAX_NOTED:]
    ]


def _list_quotes(store: Store, project: str | None, session: str) -> list[tuple[str, int]]:
    """Return (words, time) for a session's quotes that back no rule that still holds."""
    evidence = rules.list_session_quotes(store, session)
    overridden = rule_overrides.get_overridden(store, project) if evidence else {}
    valid = {
        quote
        for quote, rule_id, status in evidence
        if status in rules.LIVE_STATUSES and rule_id not in overridden
    }
    times = {
        said.quote: said.at
        for quote, rule_id, _ in evidence
        if quote not in valid
        for said in rules.list_evidence(store, rule_id)
        if (said.session, said.quote) == (session, quote)
    }
    return list(times.items())


def _find_echoes(store: Store, session: str, quote: str, at: int) -> Iterator[str]:
    """Yield the sentences in which the agent, answering a rule, repeats it or promises to obey.

    What it reports having done stays, since that is still true.
    """
    prompts = message_ranges.list_prompts_until(store, session, at, _MAX_PROMPTS, undone_too=True)
    folded, terms = _fold(quote), find_terms(quote)
    if not (prompt := next((p for p in prompts if folded in _fold(p.text)), None)):
        return
    following = message_ranges.get_request_after(store, prompt)
    last = following.ordinal if following else 2**62
    for reply in message_ranges.list_replies_between(
        store, prompt, prompt.ordinal, last, _MAX_REPLIES
    ):
        for sentence in _split(reply.text):
            shared = terms & find_terms(sentence)
            if shared and (_PROMISE.search(sentence) or (shared == terms and len(terms) > 2)):
                yield sentence


def _split(text: str) -> set[str]:
    """Return a text's sentences, both as they are written and as a digest has them."""
    return {*_SENTENCE_END.split(text), *(sentence for sentence, _ in split_statements(text))}


def _fold(text: str) -> str:
    """Return a text's letters and digits in lower case, one character for each."""
    return "".join(character.lower()[0] for character in _CHARACTER.findall(text))


def _find_spans(line: str, offsets: list[int], sentence: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of a line that hold a folded sentence, or the part of it that a cut left.

    `offsets` are those of the line's letters and digits.
    """
    folded = _fold(line)
    # Each is where in `folded` a match may begin, where in the sentence, and its least length.
    head = re.escape(sentence[:_MIN_MATCH])
    starts = [(m.start(), 0, min(_MIN_MATCH, len(sentence))) for m in re.finditer(head, folded)]
    for part in _PART_START.finditer(line):
        first = len(_fold(line[: part.end()]))
        least = _MIN_MATCH if part[0] == "…" else min(_SURE_MATCH, 2 * len(sentence) // 3)
        if (within := sentence.find(folded[first : first + _MIN_MATCH])) > 0:
            starts.append((first, within, max(least, _MIN_MATCH)))
    for first, within, least in starts:
        pairs = zip(folded[first:], sentence[within:], strict=False)
        length = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if length < least:
            continue
        after = first + length
        end = offsets[after - 1] + 1
        is_cut = after == len(folded) or "…" in line[end : offsets[after]]
        if is_cut or within + length == len(sentence):
            closing = _CLOSING.match(line, end)
            yield offsets[first], closing.end() if closing else end
