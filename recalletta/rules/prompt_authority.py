"""What a rule that was found in a prompt may do, given who sent the prompt and what it was for."""

from typing import NamedTuple

from recalletta.config import Config
from recalletta.rules import lifecycle
from recalletta.rules.nlp import duration
from recalletta.rules.nlp.extract import Statement
from recalletta.store import projects, rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule


class Origin(NamedTuple):
    """The prompt in which a statement was found."""

    text: str
    session: str | None
    project: str
    at: int
    is_attended: bool  # a person typed it


def propose(
    store: Store,
    config: Config,
    said: Statement,
    origin: Origin,
    source: str,
    *,
    may_reverse: bool = True,
) -> Rule | None:
    """Propose a statement as a rule. None if it was only for the task at hand, or cannot be one.

    A script's prompt is no evidence, so its candidate changes no other rule and is never a repeat.
    """
    lasts = duration.of(said.quote, origin.text)
    if lasts == "once":
        return None
    is_global = said.everywhere and not projects.is_private(store, origin.project)
    return lifecycle.propose(
        store,
        config,
        said.text,
        project=None if is_global else origin.project,
        source=source if origin.is_attended else rules.UNATTENDED,
        session=origin.session,
        quote=said.quote if origin.is_attended else None,
        said_at=origin.at,
        may_reverse=may_reverse and lasts == "lasting",
    )
