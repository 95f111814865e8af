"""Decides how much authority a rule found in a prompt has, from who sent the prompt and what for."""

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
    """Propose a statement as a rule. Return None if it is only for this task, or is invalid.

    A script's prompt is no evidence, so its candidate changes no other rule and is never a repeat.
    Only a statement that is plainly meant to last may reverse a rule.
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
