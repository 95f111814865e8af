"""Finds the reply in which an agent reported a session's main piece of work.

A session often ends with an errand, such as a commit, whose reply says nothing of what was built.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from recalletta.history import key_sentences
from recalletta.history.decisions import DecisionLog, drop_changed
from recalletta.model import Message

_MAX_CANDIDATES = 10  # the latest turns that edited files
_MIN_TERMS = 6  # of a report; with fewer it is an acknowledgement
_MAX_ERRAND_REPLY = 200  # characters


@dataclass
class Turn:
    """A prompt, with the files that were edited for it and the reply that closed it."""

    prompt: str = ""
    files: set[str] = field(default_factory=set)
    has_calls: bool = False
    closing: str = ""  # empty if the turn was cut short

    @property
    def is_errand(self) -> bool:
        """Return whether the agent only ran something, and had little to say about it."""
        return self.has_calls and not self.files and 0 < len(self.closing) <= _MAX_ERRAND_REPLY


def split_turns(
    conversation: Sequence[Message], calls: Sequence[tuple[int, list[str]]]
) -> list[Turn]:
    """Return a conversation's turns. Each call is given as its ordinal and the files it edited."""
    turns = [Turn()]
    events: list[tuple[int, Message | list[str]]] = [(m.ordinal, m) for m in conversation]
    for _, event in sorted([*events, *calls], key=lambda event: event[0]):
        turn = turns[-1]
        if isinstance(event, list):
            turn.files.update(event)
            turn.has_calls, turn.closing = True, ""
        elif event.type == "reply":
            turn.closing = event.text
        elif event.type == "prompt":
            # The edits of a turn that was cut short are reported when the next one ends.
            turns.append(Turn(event.text, set() if turn.closing else set(turn.files)))
    return turns


def find_main_report(turns: list[Turn], limit: int) -> str:
    """Return the opening of the reply to the turn that edited the most files, or "".

    A turn does not count if the user objected to it or anything later changed its subject, since
    its report would give replaced work as current. If the last turn edited the most, its reply is
    the session's outcome, and no other is needed.
    """
    reported = [n for n, turn in enumerate(turns) if turn.files and turn.closing]
    for place in sorted(reported[-_MAX_CANDIDATES:], key=lambda n: (-len(turns[n].files), -n)):
        report = key_sentences.read_opening(turns[place].closing, limit, with_status=False)
        if len(key_sentences.find_terms(report)) < _MIN_TERMS:
            continue
        if not (later := turns[place + 1 :]):
            break
        if _stands(report, later):
            return report
    return ""


def _stands(report: str, later: list[Turn]) -> bool:
    """Return whether the turns after a report neither object to it nor change its subject.

    An objection that names no subject is to the latest edits.
    """
    for turn in later:
        if key_sentences.OBJECTION.search(turn.prompt):
            return False
        if turn.files:
            break
    log = DecisionLog()
    for turn in later:
        log.add_prompt(turn.prompt, follows_refusal=False)
        log.add_reply(key_sentences.list_cued_statements(turn.closing))
    return bool(drop_changed([report], log.corrections))
