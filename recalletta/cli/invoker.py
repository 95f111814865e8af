"""Whether a command comes from the user or from an agent."""

import os

from recalletta import agents
from recalletta.mail import hosts
from recalletta.model import stable_id


def sessions() -> dict[str, str]:
    """The sessions that the environment names, each with its agent."""
    return {
        stable_id(known.name, own_id): known.name
        for known in agents.AGENTS.values()
        if (own_id := os.environ.get(known.session_variable or ""))
    }


def agent() -> str | None:
    """None for the user. Few agents set a variable, and a sandbox may hide an agent's process."""
    if named := sessions():
        return next(iter(named.values()))
    host = hosts.above(os.getppid(), agents.AGENTS.values())
    return host.agent if host else None
