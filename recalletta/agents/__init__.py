"""The registry of agents. No code outside this package names an agent.

Each agent is one folder. To add an agent, write its folder (see `base.Agent`), list it in
`_ALL`, and add sample transcripts to the tests.
"""

from collections.abc import Mapping

from recalletta.agents.antigravity import Antigravity
from recalletta.agents.base import Agent
from recalletta.agents.claude import Claude
from recalletta.agents.codex import Codex
from recalletta.agents.cursor import Cursor
from recalletta.agents.empryo import Empryo
from recalletta.agents.gemini import Gemini
from recalletta.agents.opencode import Opencode
from recalletta.agents.pi import Pi
from recalletta.errors import UsageError
from recalletta.model import Json

_ALL = (Codex(), Gemini(), Claude(), Opencode(), Pi(), Cursor(), Antigravity(), Empryo())
AGENTS: dict[str, Agent] = {agent.name: agent for agent in _ALL}
DEFAULT = AGENTS[Codex.name]  # the agent that a bare `recalletta monitor` watches


def get_agent(name: str) -> Agent:
    """Return the agent with this name, ignoring case, or raise `UsageError`."""
    if agent := AGENTS.get(name.strip().lower()):
        return agent
    raise UsageError(f"There is no agent {name!r}. The agents are: {', '.join(AGENTS)}.")


def identify_hook_caller(
    installed_for: str, payload: Json, variables: Mapping[str, str]
) -> Agent | None:
    """Return the agent that ran a hook installed for the agent named `installed_for`, or None if
    unknown.

    The two can differ, because some agents also run the hooks of others. The hook's input and
    environment `variables` reveal such an agent.
    """
    for agent in _ALL:
        if installed_for in agent.runs_hooks_of and agent.hooks.is_caller(payload, variables):
            return agent
    return AGENTS.get(installed_for)
