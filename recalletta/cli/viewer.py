"""What a command may print: everything for the user, and for an agent what the policy allows."""

import sys
from collections.abc import Iterable
from functools import lru_cache

from recalletta import config as settings
from recalletta import own_output
from recalletta.cli import invoker, output
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Json, Project
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.rules import Rule
from recalletta.store.sessions import Scope


@lru_cache(maxsize=1)
def visible(store: Store, config: Config) -> Scope:
    """The projects and sessions that whoever runs this command may name."""
    if invoker.agent() is None:
        return Scope()
    return visibility.for_agent(store, config, _own_project(store, config))


@lru_cache(maxsize=1)
def readable(store: Store, config: Config) -> Scope:
    """`visible`, for a command that prints stored text. Where memory is off, an agent is refused."""
    if invoker.agent() is not None:
        if refusal := visibility.refusal(store, config, *invoker.folders()):
            raise RecallettaError(refusal)
        if "--json" not in sys.argv:  # `2>&1 | jq` must go on working
            output.note(own_output.NOTICE)
    return visible(store, config)


def described_rules(store: Store, chosen: Iterable[Rule]) -> list[Json]:
    """Rules as JSON, less the quotes from sessions that are hidden from the caller."""
    from recalletta.actions.rules import described

    scope, shown = visible(store, settings.load()), described(store, chosen)

    def is_shown(quote: Json) -> bool:
        session = sessions.get(store, quote["session"])
        return bool(session and scope.shows(session))

    if not (scope.hidden or scope.without):
        return shown
    return [rule | {"evidence": [*filter(is_shown, rule["evidence"])]} for rule in shown]


def require_may_write(store: Store, config: Config, project: str | None) -> None:
    """Keep an agent in a private project from writing to another project, or with None to all."""
    if invoker.agent() is None:
        return
    if visibility.refusal(store, config, *invoker.folders()):
        invoker.require_user("save something where memory is off")
    own = _own_project(store, config)
    if own and own.is_private and own.id != project:
        invoker.require_user("save something from a private project outside it")


def _own_project(store: Store, config: Config) -> Project | None:
    """The project under which the agent's reply is stored. A `cd` in its shell does not change it."""
    stored = [*filter(None, (sessions.own(store, session) for session in invoker.sessions()))]
    if len(stored) == 1:
        return projects.get(store, stored[0].project)
    return projects.at(store, projects.place(config, invoker.folders()[0]))
