"""What, if anything, an agent is given at a hook."""

import os
from collections.abc import Callable

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import delivery_log, hint, rules, start
from recalletta.context.render import Context
from recalletta.model import stable_id
from recalletta.search.index import Index
from recalletta.store import injections, mcp_registrations, projects, sessions
from recalletta.store.database import Store
from recalletta.store.injections import Injection
from recalletta.store.privacy import policy
from recalletta.text import block, joined, storable

_GIT_SECONDS = 0.3
_START_OWED = "start"  # a mark: the agent dropped this session's start context
_START_GIVEN = "given"
_CONTINUED = "continued"  # it began as a resume or a fork
_STARTED_AT = "at:"  # and the time: rules made after it are news to the session
_NOTHING = Context("", [])

Keep = Callable[[Injection, float], None]  # takes the last two arguments of `injections.add`


def give(
    store: Store, index: Index, config: Config, agent: Agent, call: HookCall, keep: Keep
) -> str:
    """The text for a hook, of which `keep` is told."""
    as_of = injections.erasures(store)
    context = context_for(store, index, config, agent, call, delivery_log.Marks(call.run))
    if text := context.text:
        facts = stable_id(agent.name, call.session_id), agent.name, call.kind, times.now()
        keep(Injection(*facts, len(text), context.items, text), as_of)
    return text


def context_for(
    store: Store,
    index: Index,
    config: Config,
    agent: Agent,
    call: HookCall,
    marks: delivery_log.Marks,
) -> Context:
    cwd, is_allowed = storable(call.cwd), policy.current(store, config).allows(*call.workspace)
    if call.in_subagent or not (os.path.isabs(cwd) and is_allowed):
        return _NOTHING
    session = stable_id(agent.name, call.session_id)
    if call.kind == "start" and call.source in ("resume", "fork"):
        marks.add_fact(session, _CONTINUED)
        return _NOTHING
    if not config.hook_inject_context or delivery_log.was_lost(
        call.run
    ):  # given up while it waited
        return _NOTHING

    has_tools = mcp_registrations.covers(store, agent.name, cwd)

    def opening(is_compacted: bool = False) -> Context:
        began, line = times.now(), sessions.ancestry(store, session)
        running = start.Running(line, is_compacted, _GIT_SECONDS, agent, call.prompt, has_tools)
        context = start.build(store, index, config, cwd, running=running)
        marks.add(session, f"{_STARTED_AT}{began}", *context.rules)
        return context

    if call.kind == "start":
        marks.reset(session)
        if call.is_heard:
            return opening(call.source == "compact")
        marks.add(session, _START_OWED)
        return _NOTHING
    if not config.hook_inject_prompt:
        return _NOTHING
    if call.lost_start:
        marks.reset(session)
        marks.add(session, _START_OWED)
    known, parts = marks.of(session), []
    if _START_OWED in known and _START_GIVEN not in known and marks.add(session, _START_GIVEN):
        parts.append(opening(call.lost_start == "compact"))
    parts.append(_rules(store, config, agent, call, marks))
    if config.hook_resume_hint:
        found = hint.build(
            store,
            index,
            config,
            cwd,
            call.prompt,
            sessions.ancestry(store, session),
            known,
            has_tools,
        )
        if found and marks.add(session, *(past.id for past in found.sessions)):
            parts.append(found)
    return Context(
        joined(*(part.text for part in parts)),
        [past for part in parts for past in part.sessions],
        tuple(item for part in parts for item in part.items),
    )


def _rules(
    store: Store, config: Config, agent: Agent, call: HookCall, marks: delivery_log.Marks
) -> Context:
    if not store.value("SELECT 1 FROM rules WHERE status = 'active'"):
        return _NOTHING
    session = stable_id(agent.name, call.session_id)
    where = projects.place(config, storable(call.cwd))
    project = projects.at(store, where)
    reader = rules.Reader(project.id if project else None, where, agent, call.prompt, session)
    rules.waive_contradicted(store, reader, marks)
    known = set[str]().union(*map(marks.of, sessions.ancestry(store, session)))
    starts = (mark.removeprefix(_STARTED_AT) for mark in known if mark.startswith(_STARTED_AT))
    since = max(map(int, filter(str.isdecimal, starts)), default=None)
    given = rules.with_prompt(store, reader, known, since)
    if not (given.rules and marks.add(session, *(rule.id for rule in given.rules))):
        return _NOTHING
    return Context(block("\n".join(given.lines)), [], tuple(given.items()))


def notice(fault: str) -> str:
    """Word that memory is out of order, once a day for each fault."""
    key = stable_id(times.day(times.now()), fault)
    if delivery_log.marks(key) or not delivery_log.add(key, _START_GIVEN):
        return ""
    return block(
        "recalletta, the user's memory tool, is not saving sessions at present. "
        "Mention once that `recalletta doctor` shows why; do not run it yourself."
    )


def may_be_a_fork(store: Store, session: str) -> bool:
    """Whether the session continues another, and its transcript has yet to tell which."""
    return _CONTINUED in delivery_log.marks(session) and not sessions.own(store, session)
