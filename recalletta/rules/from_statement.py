"""Proposes a statement from a prompt as a rule, with the scope and evidence that the prompt gives
it.
"""

from typing import NamedTuple

from recalletta.config import Config
from recalletta.rules import lifecycle
from recalletta.rules.nlp import duration
from recalletta.rules.nlp.extract import Statement
from recalletta.store import projects, rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow


class SourcePrompt(NamedTuple):
    """The prompt in which a statement was found."""

    text: str
    session: str | None
    project: str
    at: int
    is_attended: bool  # a person typed it


def propose(
    store: Store,
    config: Config,
    statement: Statement,
    origin: SourcePrompt,
    source: str,
    *,
    may_reverse: bool = True,
) -> RuleRow | None:
    """Store a statement as a candidate, or as evidence for an existing rule, and return that rule.

    Return None if it is only for this task, or is invalid. `source` says who found it. A script's
    prompt is no evidence, so its candidate changes no other rule and is never a repeat. The
    statement may override an opposite rule only with `may_reverse`, and if it is plainly meant to
    last.
    """
    lifetime = duration.classify(statement.quote, origin.text)
    if lifetime == "once":
        return None
    is_global = statement.everywhere and not projects.is_private(store, origin.project)
    return lifecycle.propose(
        store,
        config,
        statement.text,
        project=None if is_global else origin.project,
        source=source if origin.is_attended else rules.UNATTENDED,
        session=origin.session,
        quote=statement.quote if origin.is_attended else None,
        said_at=origin.at,
        may_reverse=may_reverse and lifetime == "lasting",
    )
