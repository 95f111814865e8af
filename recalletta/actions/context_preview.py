"""Previews of the context and the rules that hooks would inject. Nothing is recorded or learned."""

import sys
from dataclasses import dataclass

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import delivery_log, injection
from recalletta.context import rules as rule_section
from recalletta.context.render import Context
from recalletta.model import new_id
from recalletta.search.index import Index
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.projects import WorkingFolder
from recalletta.store.rules import RuleRow


@dataclass(frozen=True)
class RulesPreview:
    """The rules that an agent would get in a project."""

    rules: list[RuleRow]
    lines: list[str]
    is_enabled: bool  # False if memory is paused, excluded or turned off there
    injects_any: bool  # candidates that were added on request do not count


def preview_rules(
    store: Store,
    config: Config,
    project: str | None,
    place: WorkingFolder | None,
    agent: Agent | None,
    prompt: str,
    *,
    include_candidates: bool,
) -> RulesPreview:
    """Return the rules that a session would get at its start, and then with `prompt`.

    There are none where memory is off. Rules that `agent` reads from its own files in `place` are
    left out. `include_candidates` adds the candidates as a last section.
    """
    audience = rule_section.Audience(project, place, agent, prompt)
    is_allowed = policy.load(store, config).allows(place.folder if place else "")
    is_enabled = config.hook_inject_context and is_allowed
    sections = []
    if is_enabled:
        sections.append(rule_section.build_for_start(store, config, audience))
        if prompt and config.hook_inject_prompt:
            start_ids = {rule.id for rule in sections[0].rules}
            in_force = rule_section.list_in_force(store, project)
            sections.append(
                rule_section.build_for_prompt(store, audience, in_force, start_ids, None)
            )
    injects_any = any(section.lines for section in sections)
    if include_candidates:
        injected_ids = {rule.id for section in sections for rule in section.rules}
        rest = [r for r in rule_section.list_candidates(store, project) if r.id not in injected_ids]
        sections.append(rule_section.format_rules("Candidates, not in force:", rest, sys.maxsize))
    return RulesPreview(
        rules=[rule for section in sections for rule in section.rules],
        lines=[line for section in sections for line in section.lines],
        is_enabled=is_enabled,
        injects_any=injects_any,
    )


def explain_silence(store: Store, config: Config, folder: str) -> str | None:
    """Return why hooks inject nothing in a folder, or nothing with a prompt; else None."""
    current = policy.load(store, config)
    if current.paused:
        return "Memory is paused. `recalletta unpause` ends that."
    if not current.allows_folder(folder):
        return "This folder is excluded from memory."
    if not config.hook_inject_context:
        return "The setting `hook.inject_context` is off."
    if not config.hook_inject_prompt:
        return "The setting `hook.inject_prompt` is off."
    return None


def preview_session(
    store: Store, index: Index, config: Config, agent: Agent, folder: str, prompt: str
) -> tuple[Context, Context | None]:
    """Return the context that a new session would get at its start, and then with `prompt`.

    The second is None if there is no prompt, or the agent has no hook for prompts.
    """
    session_id = new_id()
    log = delivery_log.InMemoryDeliveryLog(session_id)
    start_call = HookCall("start", "start", session_id, folder, prompt="")
    at_start = injection.build_for_start(store, index, config, agent, start_call, log)
    if not (prompt and "prompt" in agent.hooks.events.values()):
        return at_start, None
    prompt_call = HookCall("prompt", "prompt", session_id, folder, prompt=prompt)
    return at_start, injection.build_for_prompt(store, index, config, agent, prompt_call, log)
