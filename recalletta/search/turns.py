"""Reads from its wording whether a turn agrees, objects, changes course or moves on."""

import re
from dataclasses import dataclass
from functools import cached_property

from recalletta.search.excerpts import Excerpt
from recalletta.search.stopwords import COMMON_STEMS

_REJECTION = re.compile(
    r"^\W*(?:(?:no|nope|nah)(?:[,.!;:]| -|$)|wait\b|hold on|stop\b|don'?t\b)|\b(?:instead|rather|wrong"
    r"|revert|undo|scrap|scratch that|changed my mind|second thought)\b"
)
_OBJECTION = re.compile(
    r"^\W*(?:no|hmm+|but|ugh|sorry)\b|\b(?:actually|too \w+|still|get rid|drop|not|dont|cant"
    r"|cannot|wont|no longer|any ?more)\b|n't\b"
)
_CHANGE = re.compile(
    r"\b(?:instead|switch(?:ed|ing)|replac(?:ed|ing|es)|revert(?:ed|ing)|dropp(?:ed|ing)"
    r"|remov(?:ed|ing)|deleted|swapp(?:ed|ing)|restored|changed|moved|backed out|rolled back"
    r"|no longer|(?:is|are) gone|you'?re right|agreed|good (?:point|catch)|my mistake|i was wrong"
    r"|took out|back to)\b"
)
_LOOKING_BACK = re.compile(r"\b(?:go(?:ing)? back|back to|earlier|first thing|second thought)\b")
_MOVING_ON = re.compile(
    r"^\W*(?:also|and|next|now|thanks?|nice|great|good|cool|perfect|btw|by the way|unrelated"
    r"|separately|one more|another|while you|commit|push)\b"
)


@dataclass(frozen=True)
class Turn:
    """An exchange as its user's and its agent's excerpts."""

    request: list[Excerpt]
    replies: list[Excerpt]

    @cached_property
    def opening(self) -> str:
        """Return the start of the request, in lower case."""
        return " ".join(excerpt.text for excerpt in self.request[:2]).lower()

    @cached_property
    def rejects(self) -> bool:
        """Return whether the request turns something down in so many words."""
        return bool(_REJECTION.search(self.opening))

    @cached_property
    def objects(self) -> bool:
        """Return whether the request may object. Most complaints about something new do too."""
        return self.rejects or bool(_OBJECTION.search(self.opening))

    @property
    def moves_on(self) -> bool:
        """Return whether the request begins as one about something else does."""
        return bool(_MOVING_ON.match(self.opening))

    @property
    def looks_back(self) -> bool:
        """Return whether the request returns to something earlier."""
        return bool(_LOOKING_BACK.search(self.opening))

    @property
    def is_assent(self) -> bool:
        """Return whether the request is a few common words that only let the agent go on."""
        stems = [stem for excerpt in self.request for stem in excerpt.stems]
        is_empty = len(stems) <= 6 and COMMON_STEMS.issuperset(stems)
        return is_empty and not self.objects

    @property
    def gist(self) -> list[Excerpt]:
        """Return the request, the start of the reply, and what reports a change."""
        return [*self.request, *self.replies[:2], *self.changes[:2]]

    @cached_property
    def changes(self) -> list[Excerpt]:
        """Return the agent's excerpts that report a change of course."""
        return [excerpt for excerpt in self.replies if _CHANGE.search(excerpt.text.lower())]
