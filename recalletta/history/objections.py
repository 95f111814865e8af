"""Judges whether the words that followed a change say what was wrong with it."""

import re

from recalletta.history import key_sentences
from recalletta.history.key_sentences import find_terms
from recalletta.search import query_parser

_MAX_LENGTH = 400  # characters; a longer prompt is a new task or a pasted review
_MIN_TERMS = 2
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。？！\n])")
_TAKE_BACK = (
    r"revert(?:ed|ing)?|undo|roll(?:ed|ing)? ?back|(?:put|bring|change) .{1,30} back"
    r"|(?:^|(?<=[.,:] )|(?:me|please|you|ll) )restor(?:e|ing)"  # as a verb of the speaker's
)
_ASKS_TO_TAKE_BACK = re.compile(rf"\b(?:{_TAKE_BACK})\b", re.I)
_DISAPPROVAL = re.compile(
    rf"\b(?:{_TAKE_BACK}|instead|rather than|should(?:n['’]t| not)|must(?:n['’]t| not)|never"
    r"|wrong|not (?:correct|right|what)|broke)\b",
    re.I,
)
# A question that suggests another way, unlike one that asks how things are.
_PROPOSAL = re.compile(
    r"\b(?:(?:can|could|should)(?:n?['’]t)? (?:we|you)|why not|(?:how|what) about)\b", re.I
)
_OPEN_QUESTION = re.compile(r"\b(?:how|what|when|where|which) (?!about)\w+ (?:we|you)\b", re.I)
# It is about when or where to work, and not about the change.
_PROCEDURE = re.compile(
    r"\b(?:branch|PR|pull request|discuss|talk|pause|hang on|hold on|continue|go ahead|try again"
    r"|subagents?)\b",
    re.I,
)
# It forbids, insists or gives a reason, unlike a suggestion or a further wish.
_CONSTRAINT = re.compile(
    r"(?:^|[.,:;!] |\b(?:please|we|you) )(?:no\b|don['’]?t|do not|keep|leave|use)\b"
    r"|\b(?:must|has to|because|on purpose|deliberate\w*|intentional\w*|break|broke|depends?"
    r"|rel(?:y|ies))s?\b(?! (?:out|up|it up)\b)|\b(?:this|that) file\b",
    re.I,
)
_LASTING = re.compile(
    r"\b(?:never|always|wherever|everywhere|from now on|generated|by hand"
    r"|(?:don['’]?t|do not) (?:ever |hand-)?(?:edit|touch|change|modify))\b",
    re.I,
)


def may_be_reason(prompt: str) -> bool:
    """Return whether a prompt is short, and is no quotation, command or code."""
    return not (len(prompt) > _MAX_LENGTH or prompt.startswith((">", "/")) or "```" in prompt)


def read_reason(prompt: str) -> str:
    """Return what the user said against a change, or "" if the prompt teaches nothing.

    Mere questions, talk of how to proceed, pasted text and answers to the agent teach nothing.
    """
    if not may_be_reason(prompt):
        return ""
    sentences = [part.strip() for part in _SENTENCE_END.split(prompt) if part.strip()]
    if not sentences or _is_question(sentences[-1]):
        return ""
    if _PROCEDURE.search(prompt) and not is_lasting(prompt):
        return ""
    telling = _ASKS_TO_TAKE_BACK.sub("", " ".join(s for s in sentences if not _is_question(s)))
    subjects = find_subjects(telling)
    if is_firm(prompt) or asks_to_take_back(prompt):  # then fewer or plainer words are enough
        says_enough = bool(subjects) or len(find_terms(telling)) >= _MIN_TERMS
    else:
        says_enough = len(subjects) >= _MIN_TERMS
    return key_sentences.shorten(prompt) if says_enough else ""


def find_subjects(text: str) -> set[str]:
    """Return the stems of a text's words, without small talk and routine words."""
    return {term.stem for term in query_parser.parse_query(text).subjects}


def _is_question(sentence: str) -> bool:
    """Return whether a sentence asks something, and suggests nothing."""
    suggests = _PROPOSAL.search(sentence) and not _OPEN_QUESTION.search(sentence)
    return sentence.rstrip("!").endswith(("?", "？")) and not suggests


def is_objection(prompt: str) -> bool:
    """Return whether a prompt disapproves of what was just done."""
    return bool(key_sentences.OBJECTION.search(prompt) or _DISAPPROVAL.search(prompt))


def asks_to_take_back(text: str) -> bool:
    """Return whether a text speaks of reverting something."""
    return bool(_ASKS_TO_TAKE_BACK.search(text))


def is_lasting(reason: str) -> bool:
    """Return whether a reason is worded so as to hold for later changes too."""
    return bool(_LASTING.search(reason))


def is_firm(reason: str) -> bool:
    """Return whether a reason states a constraint or a convention, however politely."""
    return any(_CONSTRAINT.search(s) for s in _SENTENCE_END.split(reason) if not _is_question(s))
