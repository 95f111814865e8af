"""Finds what an agent gave as the cause of an error that keeps coming back unchanged.

Such an error is not the work's doing, so its cause helps even where no later run proves a fix.
"""

import re
from itertools import takewhile

from recalletta.history import key_sentences
from recalletta.history.command_steps import Step
from recalletta.history.error_lines import Error
from recalletta.history.key_sentences import find_terms
from recalletta.history.repair_attempts import Run
from recalletta.model import Message

_MIN_WORDS = 5  # a shorter error has too many causes, unless it names a line
_MIN_SHARED_TERMS = 2
_MIN_NEW_TERMS = 3  # that the error does not have
_VERDICT = re.compile(
    r"\b(?:root cause|the (?:real )?(?:problem|cause|culprit)) (?:is|was)\b", re.I
)
_REASON = re.compile(r"\b(?:because|caused by|due to|stale|until)\b", re.I)


def is_unchanged(past: Error, failed: Run, error: Error, steps: list[Step]) -> bool:
    """Return whether an error is a past one again: from the same command, and at the same place."""
    if past.kind == "log" or past.subjects != error.subjects:
        return False
    if past.file:
        is_same_place = past.text == error.text
    elif len(past.words) < _MIN_WORDS:
        return False
    else:
        is_same_place = bool(past.subjects) or (past.kind == "tool" and past.names == error.names)
    return is_same_place and any(step.name == old.name for step in steps for old in failed.steps)


def find_cause(work: list[Message], failed: Run, error: Error) -> str:
    """Return the last sentence in which the agent named an error's cause, or "".

    Earlier ones may be guesses. The search ends at the next prompt or the next failure of another kind.
    """
    subject = find_terms(error.text)
    later = (message for message in work if message.ordinal > failed.result.ordinal)
    cause = ""
    for message in takewhile(lambda each: not _changes_subject(each, failed, error), later):
        replied = message.text if message.type == "reply" else ""
        for sentence, _ in key_sentences.split_statements(replied):
            if _names_cause(sentence, subject):
                cause = sentence
    return cause


def _changes_subject(message: Message, failed: Run, error: Error) -> bool:
    """Return whether a message is a prompt, or a failure without this error."""
    if message.failed:
        return not failed._replace(result=message).shows(error)
    return message.type == "prompt"


def _names_cause(sentence: str, subject: frozenset[str]) -> bool:
    """Return whether a sentence firmly gives a cause for an error with these terms, and does more
    than repeat the error.
    """
    terms = find_terms(sentence)
    is_reason = _REASON.search(sentence) and len(terms & subject) >= _MIN_SHARED_TERMS
    return (
        bool(is_reason or _VERDICT.search(sentence))
        and len(terms - subject) >= _MIN_NEW_TERMS
        and key_sentences.is_firm(sentence)
    )
