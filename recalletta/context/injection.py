"""What, if anything, an agent is given at a hook."""

import os

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import hint, start, told
from recalletta.model import stable_id
from recalletta.search.index import Index
from recalletta.store import policy, sessions
from recalletta.store.database import Store
from recalletta.text import block, merged, storable

_GIT_SECONDS = 0.3
_START_OWED = "start"  # a mark: the agent dropped this session's start context
_START_GIVEN = "given"


def context_for(store: Store, index: Index, config: Config, agent: Agent, call: HookCall) -> str:
    cwd = storable(call.cwd)
    if call.in_subagent or not (config.hook_inject_context and os.path.isabs(cwd)):
        return ""
    if not policy.current(store, config).allows(cwd):
        return ""
    session = stable_id(agent.name, call.session_id)

    def opening(is_compacted: bool = False) -> str:
        running = start.Running(lineage(store, session), is_compacted, _GIT_SECONDS)
        return start.build(store, index, config, cwd, running=running).text

    if call.kind == "start":
        if call.source in ("resume", "fork"):
            return ""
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
    if config.hook_resume_hint:
        found = hint.build(store, index, config, cwd, call.prompt, lineage(store, session), marks)
        if found and told.add(session, *(past.id for past in found.sessions)):
            parts.append(found.text)
    return merged(*parts)


def notice(fault: str) -> str:
    """Word that memory is out of order, once a day for each fault."""
    key = stable_id(times.day(times.now()), fault)
    if told.marks(key) or not told.add(key, _START_GIVEN):
        return ""
    return block(
        "recalletta, the user's memory tool, is not saving sessions at present. "
        "Mention once that `recalletta doctor` shows why; do not run it yourself."
    )


def lineage(store: Store, session: str) -> tuple[str, ...]:
    """The running session and those that it was forked from, which it already knows."""
    known = [session]
    while (found := sessions.get(store, known[-1])) and found.parent and found.parent not in known:
        known.append(found.parent)
    return tuple(known)
