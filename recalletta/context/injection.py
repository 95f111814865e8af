"""Decides which context a hook injects at a session's start, with each prompt and for a subagent."""

import os
from dataclasses import replace

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import delivery_log, hint, rules, start
from recalletta.context.delivery_log import DeliveryLog
from recalletta.context.render import Context
from recalletta.kb.agent_notes import Reader
from recalletta.model import stable_id
from recalletta.search.index import Index
from recalletta.store import mcp_registrations, projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.rules import has_active
from recalletta.text import join_blocks, to_storable, wrap_in_block

_GIT_SHARE = 1 / 5  # of the hook's deadline
_NOTHING = Context("", [])


def build_for_start(
    store: Store, index: Index, config: Config, agent: Agent, call: HookCall, log: DeliveryLog
) -> Context:
    """Return the start context, and begin the session's delivery log afresh with it.

    A subagent gets only the rules. The context is empty for a folder that is not allowed, a lost
    hook run, or if injection is off. It is empty for a resume or a fork, which has its history already and is
    logged as continued. It is also empty if the agent drops this event's output; the next prompt
    then delivers it. And it is empty if there is no history, rule, pin or entry to tell.
    """
    if call.in_subagent:
        log.reset()
        return build_for_subagent(store, config, agent, call, log)
    if not _is_eligible(store, config, call):
        return _NOTHING
    if call.source in ("resume", "fork"):
        log.record_continued()
        return _NOTHING
    if not config.hook_inject_context or delivery_log.was_lost(call.run):
        return _NOTHING
    log.reset()
    if not call.accepts_context:
        log.defer_start()
        return _NOTHING
    return _build_start(store, index, config, agent, call, log, call.source == "compact")


def build_for_prompt(
    store: Store,
    index: Index,
    config: Config,
    agent: Agent,
    call: HookCall,
    log: DeliveryLog,
    lost_start: str = "",
) -> Context:
    """Return what goes with a prompt: any start context still due, new rules and the hint about
    past sessions.

    Whatever is returned is recorded in the delivery log, as are waivers for the rules that the
    prompt contradicts. `lost_start` is the source (such as "compact") of a start whose context
    never reached the agent; the log is then reset and that context is sent now. The result is empty
    for a subagent, a folder that is not allowed, a lost hook run, or if injection is off.
    """
    if call.in_subagent or not _is_eligible(store, config, call):
        return _NOTHING
    if not (config.hook_inject_context and config.hook_inject_prompt):
        return _NOTHING
    if delivery_log.was_lost(call.run):  # the hook gave up while this request waited
        return _NOTHING
    if lost_start:
        log.reset()
        log.defer_start()
    parts = []
    if log.claim_deferred_start():
        parts.append(_build_start(store, index, config, agent, call, log, lost_start == "compact"))
    parts.append(_build_new_rules(store, config, agent, call, log))
    if config.hook_resume_hint:
        parts.append(_build_hint(store, index, config, agent, call, log))
        parts.append(_build_notes(store, config, agent, call, log))
    return Context(
        join_blocks(*(part.text for part in parts)),
        [session for part in parts for session in part.sessions],
        tuple(item for part in parts for item in part.items),
    )


def build_for_subagent(
    store: Store, config: Config, agent: Agent, call: HookCall, log: DeliveryLog
) -> Context:
    """Return the user's active rules for a subagent, and record them in its own log.

    It gets no history, since its task says what it needs, and no rule that the user has waived in
    its parent's session. A subagent that is resumed does not get the same rules again.
    """
    is_wanted = config.hook_inject_context and call.accepts_context and has_active(store)
    if not (is_wanted and _is_eligible(store, config, call)):
        return _NOTHING
    place = projects.inspect_folder(config, to_storable(call.cwd))
    project = projects.find_for_folder(store, place)
    parent = stable_id(agent.name, call.parent_id or call.session_id)
    reader = rules.Audience(project.id if project else None, place, agent, session=parent)
    settings = replace(config, surface_pending_confirmations=False)  # it cannot ask the user
    section = rules.build_for_start(store, settings, reader)
    ids = [rule.id for rule in section.rules]
    if log.read_delivered().ids.issuperset(ids):
        return _NOTHING
    log.record_delivered(ids)
    return Context(wrap_in_block("\n".join(section.lines)), [], tuple(section.to_items()))


def _is_eligible(store: Store, config: Config, call: HookCall) -> bool:
    """Return whether a session may get context: there is no pause, and its folders are allowed."""
    is_allowed = policy.load(store, config).allows(*call.workspace)
    return is_allowed and os.path.isabs(to_storable(call.cwd))


def _build_start(
    store: Store,
    index: Index,
    config: Config,
    agent: Agent,
    call: HookCall,
    log: DeliveryLog,
    is_compacted: bool,
) -> Context:
    """Build the session's start context, and record its time and its rules in the log."""
    cwd = to_storable(call.cwd)
    began = times.now()
    running = start.RunningSession(
        lineage=sessions.lineage_ids(store, stable_id(agent.name, call.session_id)),
        is_compacted=is_compacted,
        git_seconds=call.deadline_seconds * _GIT_SHARE,
        agent=agent,
        pending_prompt=call.prompt,
        has_tools=mcp_registrations.is_registered(store, agent.name, cwd),
        is_unasked=True,
    )
    context = start.build(store, index, config, cwd, running=running)
    log.record_start(began, [*context.rule_ids, *context.places])
    return context


def _build_new_rules(
    store: Store, config: Config, agent: Agent, call: HookCall, log: DeliveryLog
) -> Context:
    """Return the undelivered rules that are new or relevant to the prompt, and log them.

    Rules that the prompt contradicts are first waived for the rest of the session.
    """
    if not has_active(store):
        return _NOTHING
    session = stable_id(agent.name, call.session_id)
    place = projects.inspect_folder(config, to_storable(call.cwd))
    project = projects.find_for_folder(store, place)
    reader = rules.Audience(project.id if project else None, place, agent, call.prompt, session)
    in_force = rules.list_in_force(store, reader.project)
    rules.waive_contradicted(store, reader, in_force, log)
    delivered = log.read_delivered(sessions.lineage_ids(store, session))
    section = rules.build_for_prompt(store, reader, in_force, delivered.ids, delivered.started_at)
    if not (section.rules and log.record_delivered(rule.id for rule in section.rules)):
        return _NOTHING
    return Context(wrap_in_block("\n".join(section.lines)), [], tuple(section.to_items()))


def _build_hint(
    store: Store, index: Index, config: Config, agent: Agent, call: HookCall, log: DeliveryLog
) -> Context:
    """Return the hint about past sessions that match the prompt and are undelivered, and log them."""
    cwd = to_storable(call.cwd)
    lineage = sessions.lineage_ids(store, stable_id(agent.name, call.session_id))
    has_tools = mcp_registrations.is_registered(store, agent.name, cwd)
    delivered = log.read_delivered().ids
    context = hint.build(store, index, config, cwd, call.prompt, lineage, delivered, has_tools)
    if context and log.record_delivered(context.places):
        return context
    return _NOTHING


def _build_notes(
    store: Store, config: Config, agent: Agent, call: HookCall, log: DeliveryLog
) -> Context:
    """Return the other agents' undelivered notes that match the prompt, and log them."""
    reader = Reader(agent.name, to_storable(call.cwd))
    context = hint.build_for_notes(store, config, reader, call.prompt, log.read_delivered().ids)
    return context if context and log.record_delivered(context.places) else _NOTHING
