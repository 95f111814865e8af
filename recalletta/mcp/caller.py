"""The identity of the agent that calls a tool."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recalletta import agents
from recalletta.model import stable_id


@dataclass(frozen=True)
class Caller:
    """The agent behind a relay, as the relay describes it in a line of JSON before the protocol."""

    cwd: str = ""
    agent: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    parent: int = 0  # the pid of the process that started the relay

    def session_ids(self, meta: Mapping[str, object]) -> tuple[str, ...]:
        """Return our ids for the calling session, from the environment and a call's `_meta`."""
        # An agent that was started from another one's shell inherits that one's variable.
        known = agents.AGENTS.get(self.agent)
        return tuple(
            stable_id(agent.name, own_id)
            for agent in ([known] if known else agents.AGENTS.values())
            for source, key in (
                (self.environment, agent.process.session_variable),
                (meta, agent.process.session_meta_key),
            )
            if key and isinstance(own_id := source.get(key), str)
        )
