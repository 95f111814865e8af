"""The registry of agents. Nothing outside this folder knows one agent from another."""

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
DEFAULT = AGENTS[Codex.name]  # what `monitor` watches when it is not told


def named(name: str) -> Agent:
    if agent := AGENTS.get(name.strip().lower()):
        return agent
    raise UsageError(f"There is no agent {name!r}. The agents are: {', '.join(AGENTS)}.")


def host(label: str, payload: Json, variables: Mapping[str, str]) -> Agent | None:
    """Who ran a hook that was installed for the agent `label`."""
    guests = (agent for agent in _ALL if label in agent.runs_hooks_of)
    return next((a for a in guests if a.claims(payload, variables)), AGENTS.get(label))
