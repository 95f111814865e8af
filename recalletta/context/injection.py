"""What, if anything, an agent is given at a hook."""

import os

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import hint, rules, start, told
from recalletta.model import stable_id
from recalletta.search.index import Index
from recalletta.store import policy, projects, sessions
from recalletta.store.database import Store
from recalletta.text import block, merged, storable

_GIT_SECONDS = 0.3
_START_OWED = "start"  # a mark: the agent dropped this session's start context
_START_GIVEN = "given"
_CONTINUED = "continued"  # it began as a resume or a fork
_STARTED_AT = "at:"  # and the time: rules made after it are news to the session


def context_for(store: Store, index: Index, config: Config, agent: Agent, call: HookCall) -> str:
    cwd = storable(call.cwd)
    if call.in_subagent or not (os.path.isabs(cwd) and policy.current(store, config).allows(cwd)):
        return ""
    session = stable_id(agent.name, call.session_id)
    if call.kind == "start" and call.source in ("resume", "fork"):
        told.add(session, _CONTINUED)
        return ""
    if not config.hook_inject_context:
        return ""

    def opening(is_compacted: bool = False) -> str:
        began, line = times.now(), lineage(store, session)
        running = start.Running(line, is_compacted, _GIT_SECONDS, agent, call.prompt)
        context = start.build(store, index, config, cwd, running=running)
        told.add(session, f"{_STARTED_AT}{began}", *context.rules)
        return context.text

    if call.kind == "start":
        told.reset(session)
        if call.is_heard:
            return opening(call.source == "compact")
        told.add(session, _START_OWED)
        return ""
    if not config.hook_inject_prompt:
        return ""
    marks, parts = told.marks(session), []
    if _START_OWED in marks and _START_GIVEN not in marks and told.add(session, _START_GIVEN):
        parts.append(opening())
    parts.append(_rules(store, config, agent, call, session))
    if config.hook_resume_hint:
        found = hint.build(store, index, config, cwd, call.prompt, lineage(store, session), marks)
        if found and told.add(session, *(past.id for past in found.sessions)):
            parts.append(found.text)
    return merged(*parts)


def _rules(store: Store, config: Config, agent: Agent, call: HookCall, session: str) -> str:
    if not store.value("SELECT 1 FROM rules WHERE status = 'active'"):
        return ""
    where = projects.place(config, storable(call.cwd))
    project = projects.at(store, where)
    reader = rules.Reader(project.id if project else None, where, agent, call.prompt)
    marks = set[str]().union(*map(told.marks, lineage(store, session)))
    starts = (mark.removeprefix(_STARTED_AT) for mark in marks if mark.startswith(_STARTED_AT))
    since = max(map(int, filter(str.isdecimal, starts)), default=None)
    given = rules.with_prompt(store, reader, marks, since)
    is_new = given.rules and told.add(session, *(rule.id for rule in given.rules))
    return block("\n".join(given.lines)) if is_new else ""


def notice(fault: str) -> str:
    """Word that memory is out of order, once a day for each fault."""
    key = stable_id(times.day(times.now()), fault)
    if told.marks(key) or not told.add(key, _START_GIVEN):
        return ""
    return block(
        "recalletta, the user's memory tool, is not saving sessions at present. "
        "Mention once that `recalletta doctor` shows why; do not run it yourself."
    )


def may_be_a_fork(store: Store, session: str) -> bool:
    """Whether the session continues another, and its transcript has yet to tell which."""
    return _CONTINUED in told.marks(session) and not sessions.get(store, session)


def lineage(store: Store, session: str) -> tuple[str, ...]:
    """The running session and those that it was forked from, which it already knows."""
    known = [session]
    while (found := sessions.get(store, known[-1])) and found.parent and found.parent not in known:
        known.append(found.parent)
    return tuple(known)
