"""Which prompts a hook may learn rules from."""

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import injection
from recalletta.knowledge.maintenance import noticing
from recalletta.store.database import Store


def prompt_of(store: Store, config: Config, agent: Agent, call: HookCall) -> noticing.Prompt | None:
    """A repeat in a fork must not confirm a rule, so what may be one is left to its transcript."""
    prompt = noticing.typed_at(store, config, agent, call)
    return None if prompt and injection.may_be_a_fork(store, prompt.session) else prompt
