"""Which prompts a hook may learn rules from."""

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import injection
from recalletta.rules import from_prompts
from recalletta.store.database import Store


def prompt_of(
    store: Store, config: Config, agent: Agent, call: HookCall
) -> from_prompts.Prompt | None:
    """A repeat in a fork must not confirm a rule, so what may be one is left to its transcript."""
    prompt = from_prompts.typed_at(store, config, agent, call)
    return None if prompt and injection.may_be_a_fork(store, prompt.session) else prompt
