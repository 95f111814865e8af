"""Follows a conversation, and keeps the decisions that nothing later in it took back.

Without a model it cannot tell a change from a repetition, so any later word on the same subject
replaces a decision. Losing a true one does less harm than stating a false one.
"""

import re
from collections.abc import Iterable

from recalletta.history import key_sentences
from recalletta.history.key_sentences import find_terms, is_firm, share_subject
from recalletta.model import Message

_MAX_TYPED = 1200  # characters; a longer prompt is mostly pasted, so only its opening counts
_MAX_KEPT = 40
_ANSWER = re.compile(r"> ([^\n]+)\n\n(.+)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_ABOUT_NEXT_STEP = re.compile(r"^any\b|\b(?:next|proceed|continue|ready)\b", re.I)
# A question about "you" or "me" is about how to work together, unless it offers alternatives.
_ABOUT_THE_SPEAKERS = re.compile(r"\b(?:I|[Yy]ou|me)\b")
_OFFERS_ALTERNATIVES = re.compile(r"\bor\b|^which\b.*\b(?:use|prefer|go with|keep|adopt)\b", re.I)
# It asks what to work on, or for a fact. The answer is an input, and no choice of a design.
_ASKS_FOR_INPUT = re.compile(
    r"^(?:which|what)\b.*\b(?:to|I|we) (?:review|look at|work on|start with|focus on|investigate|read"
    r"|check|fix|tackle)\b|^(?:do|did) you (?:already )?(?:have|see|know)\b",
    re.I,
)
_PASTED = re.compile(r"\S+:\d+:")  # a compiler's or a linter's advice
_REFERENCE = re.compile(r"(?:\w+ )?#\d+|https?://\S+|[A-Z]{2,}-\d{2,}")  # to a ticket or a page
_FOR_THE_MOMENT = re.compile(
    r"\b(?:this (?:turn|time|commit)|skill|subagents?|sub-agents?)\b", re.I
)


class DecisionLog:
    """The standing decisions of the messages that were added, and the words that changed any."""

    def __init__(self) -> None:
        """Begin with no decisions."""
        self._standing: dict[str, frozenset[str]] = {}  # each with its terms
        self._of_this_turn: list[str] = []
        self._proposed: list[str] = []  # the agent's decisions of this turn
        self.change = ""  # the user's latest sentence that asks for another way, if it stands
        self.corrections: list[frozenset[str]] = []  # the terms of each

    @property
    def decisions(self) -> list[str]:
        """Return the standing decisions, oldest first."""
        return list(self._standing)

    def add_prompt(self, text: str, follows_refusal: bool) -> None:
        """Begin a turn: drop what the user's words take back, and keep what they decide.

        An objection, or words typed when refusing a call, take back the last turn's decisions. Asking
        for another way takes back the agent's.
        """
        answer = _ANSWER.fullmatch(text)
        typed = answer[2] if answer else text
        if len(typed) > _MAX_TYPED:
            typed = typed[:_MAX_TYPED].partition("\n\n")[0]
        change = "" if answer else _find_change(typed)
        is_objection = not answer and (follows_refusal or key_sentences.OBJECTION.search(typed))
        for decision in self._of_this_turn if is_objection else self._proposed if change else ():
            self._standing.pop(decision, None)
        if is_objection and self.change in self._of_this_turn:
            self.change = ""
        self._of_this_turn, self._proposed = [], []
        # A question corrects too: "can we drop the cache?"
        for line in typed.split("\n"):
            self._correct_by(_SENTENCE_END.split(line))
        if answer and (choice := _format_choice(answer[1], typed)):
            self._decide([choice])
        else:
            self._decide(
                sentence
                for sentence, _ in key_sentences.split_statements(typed)
                if key_sentences.USER_DECISION.search(sentence) and is_firm(sentence)
            )
        if change:
            self.change = change
            self._of_this_turn.append(change)
            self.corrections.append(find_terms(change))

    def add_reply(self, statements: list[tuple[str, str]]) -> None:
        """Keep the choices that the agent reports, and drop the earlier ones that it says it
        changed. Each statement comes with its heading.
        """
        decided = [
            sentence
            for sentence, heading in statements
            if key_sentences.AGENT_DECISION.search(sentence)
            or (
                key_sentences.DECISION_HEADING.fullmatch(heading)
                and key_sentences.CHOICE.search(sentence)
            )
        ]
        self._correct_by(s for s, _ in statements if key_sentences.REVERSAL.search(s))
        firm = [s for s in decided if is_firm(s) and not key_sentences.NARRATION.search(s)]
        self._decide(firm)
        self._proposed += map(key_sentences.shorten, firm)

    def add_document(self, document: Message) -> None:
        """Keep what a plan or a summary lists under a heading such as "Decisions".

        A summary retells the past, so it only adds subjects on which nothing was said yet.
        """
        listed = [
            sentence
            for sentence, heading in key_sentences.split_statements(document.text)
            if key_sentences.DECISION_HEADING.fullmatch(heading)
            and key_sentences.CHOICE.search(sentence)
            and is_firm(sentence, 3)
        ]
        self._decide(
            drop_changed(listed, self.corrections) if document.type == "summary" else listed
        )

    def _correct_by(self, sentences: Iterable[str]) -> None:
        """Drop the earlier turns' decisions on the subject of each sentence that changes something."""
        for sentence in filter(key_sentences.CORRECTION.search, sentences):
            self._drop_subject(find_terms(sentence))

    def _drop_subject(self, terms: frozenset[str]) -> None:
        """Drop the earlier turns' decisions on a subject, and record it as corrected."""
        self.corrections.append(terms)
        if self.change not in self._of_this_turn and share_subject(find_terms(self.change), terms):
            self.change = ""
        self._standing = {
            decision: own
            for decision, own in self._standing.items()
            if decision in self._of_this_turn or not share_subject(own, terms)
        }

    def _decide(self, sentences: Iterable[str]) -> None:
        """Keep one message's decisions, in place of all earlier ones on their subjects."""
        new = {
            key_sentences.shorten(sentence): find_terms(sentence)
            for sentence in sentences
            if not _FOR_THE_MOMENT.search(sentence)
        }
        self.corrections += new.values()
        kept = [
            (decision, own)
            for decision, own in self._standing.items()
            if not any(share_subject(own, terms) for terms in new.values())
        ]
        self._standing = dict(kept[-_MAX_KEPT:]) | new
        self._of_this_turn += new


def drop_changed(sentences: list[str], corrections: list[frozenset[str]]) -> list[str]:
    """Return the sentences whose subject none of these corrections touches."""
    with_terms = ((sentence, find_terms(sentence)) for sentence in sentences)
    return [s for s, own in with_terms if not any(share_subject(own, c) for c in corrections)]


def _find_change(typed: str) -> str:
    """Return the last sentence of a prompt that asks for another way, or ""."""
    changes = [
        sentence
        for sentence, _ in key_sentences.split_statements(typed, with_requests=True)
        if key_sentences.CHANGE.search(sentence)
        and find_terms(sentence) - {"go"}
        and not _PASTED.match(sentence)
        and not _FOR_THE_MOMENT.search(sentence)
    ]
    return key_sentences.shorten(changes[-1]) if changes else ""


def _format_choice(asked: str, answer: str) -> str:
    """Return the agent's question with the user's answer, or "" if that settles nothing lasting."""
    questions = [part for part in _SENTENCE_END.split(asked) if part.endswith(("?", "？"))]
    if not questions or "?" in answer or not is_firm(answer, 0):
        return ""
    question = questions[-1]
    if question.startswith("Or "):  # its subject is in the sentence before
        return ""
    if _ASKS_FOR_INPUT.search(question) or _REFERENCE.fullmatch(answer.strip()):
        return ""
    choice = f"{question} → {answer.replace(' (Recommended)', '')}"
    if _ABOUT_THE_SPEAKERS.search(question) and not _OFFERS_ALTERNATIVES.search(question):
        return ""
    is_whole = len(choice) <= key_sentences.MAX_LENGTH
    return (
        choice
        if is_whole and not _ABOUT_NEXT_STEP.search(choice) and len(find_terms(choice)) >= 3
        else ""
    )
