"""What a command may print: everything for the user, and for an agent what the policy allows."""

import sys
from functools import lru_cache

from recalletta.cli import invoker, output
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Project
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope


@lru_cache(maxsize=1)
def get_visible_scope(store: Store, config: Config) -> Scope:
    """Return a filter that hides what the calling agent may not see. For the user it hides nothing."""
    if invoker.detect_agent() is None:
        return Scope()
    return visibility.agent_scope(store, config, _find_agent_project(store, config))


@lru_cache(maxsize=1)
def require_readable_scope(store: Store, config: Config) -> Scope:
    """Return the filter for what the caller may read, for a command that prints stored text.

    For an agent, raise RecallettaError where memory is off. Otherwise, unless `--json` was given,
    print it a notice on stderr, once, that marks the output as recalletta's own.
    """
    if invoker.detect_agent() is not None:
        if refusal := visibility.refusal_message(store, config, *invoker.list_working_folders()):
            raise RecallettaError(refusal)
        if "--json" not in sys.argv:  # `2>&1 | jq` must go on working
            from recalletta import own_output  # slow to load

            output.print_stderr(own_output.NOTICE)
    return get_visible_scope(store, config)


def require_may_write(store: Store, config: Config, project: str | None) -> None:
    """Raise if an agent writes where memory is off, or from a private project to outside it.

    `project` is the id of the project written to, or None for something global. A user at the
    terminal is asked first, and may allow it.
    """
    if invoker.detect_agent() is None:
        return
    if visibility.refusal_message(store, config, *invoker.list_working_folders()):
        invoker.require_user("save something where memory is off")
    own = _find_agent_project(store, config)
    if own and own.is_private and own.id != project:
        invoker.require_user("save something from a private project outside it")


def _find_agent_project(store: Store, config: Config) -> Project | None:
    """Return the project of the calling agent's stored session, whatever it did with `cd`.

    Without exactly one such session, return the project of its working folder, or None.
    """
    stored = [
        *filter(None, (sessions.get_own(store, session) for session in invoker.get_session_ids()))
    ]
    if len(stored) == 1:
        return projects.get(store, stored[0].project)
    return projects.find_for_folder(
        store, projects.inspect_folder(config, invoker.list_working_folders()[0])
    )
