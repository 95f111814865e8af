"""What the history has to say about one tool call."""

from typing import NamedTuple

from recalletta.model import Session


class ToolHint(NamedTuple):
    """A past fix or a warning on a file, with where it comes from."""

    key: str  # an ASCII word that names its subject, so that a session gets it only once
    session: Session
    position: int  # of the message at which to read on
    lines: list[str]  # two or three, which say what happened and when
