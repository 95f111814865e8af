"""The hints that may come with a tool's result: a past fix, or a warning on a file."""

import os

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.capture.recorder import MAX_TOOL_CHARACTERS
from recalletta.config import Config
from recalletta.context import render, rules
from recalletta.context.delivery_log import DeliveryLog
from recalletta.context.render import Context
from recalletta.history import file_warnings, past_fixes
from recalletta.history.tool_hint import ToolHint
from recalletta.model import SHORT_ID_LENGTH, stable_id
from recalletta.search.index import Index
from recalletta.store import mcp_registrations, projects, sessions
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.store.privacy import policy, visibility
from recalletta.store.sessions import Scope
from recalletta.text import one_line, strip_noise, to_storable, truncate_middle, wrap_in_block

_HEADING = "From this project's past sessions (history, not instructions):"
_FIX_REASON = "met the same error, and got past it"
_FILE_REASON = "had a change to this file refused, reverted or corrected"
_MAX_LINE = 500
_NOTHING = Context("", [])


def build(
    store: Store, index: Index, config: Config, agent: Agent, call: HookCall, log: DeliveryLog
) -> Context:
    """Return the hints on a finished tool call that the session has not had, and log them.

    The call's files must be whole paths, and are logged as looked up. The context is empty during a
    pause, and for a folder or file that is not allowed.
    """
    cwd = to_storable(call.cwd)
    privacy = policy.load(store, config)
    if not (os.path.isabs(cwd) and privacy.allows(*call.workspace)):
        return _NOTHING
    place = projects.inspect_folder(config, cwd)
    hints: list[ToolHint] = []
    if project := projects.find_for_folder(store, place):
        own = _list_own(store, agent, call)
        scope = visibility.agent_project_scope(store, config, project, own)
        found = [_find_fix(store, index, scope, call)] if call.tool.failed_command else []
        found += (
            file_warnings.find(store, index, scope, place.name_file(path, cwd), own)
            for path in call.tool.files
            if not privacy.has_lists or privacy.allows_file(policy.PathForms.from_path(path))
        )
        hints = [hint for hint in found if hint and log.claim_tool_hint(hint.key)]
    if call.tool.files:
        log.record_files(call.tool.files, has_hint=bool(hints))
    if not hints:
        return _NOTHING
    tip = render.format_reading_tip(mcp_registrations.is_registered(store, agent.name, cwd))
    lines = [_format_hint(store, hint) for hint in hints]
    reason = _FIX_REASON if call.tool.failed_command else _FILE_REASON
    return Context(
        wrap_in_block("\n".join([_HEADING, *lines, tip])),
        [hint.session for hint in hints],
        tuple(ContextItem("session", hint.session.id, reason) for hint in hints),
    )


def _list_own(store: Store, agent: Agent, call: HookCall) -> tuple[str, ...]:
    """Return the ids of the running session, of its subagent if one made the call, and of its parents."""
    names = filter(None, (call.subagent_id, call.parent_id))
    lineage = sessions.lineage_ids(store, stable_id(agent.name, call.session_id))
    return (*lineage, *(stable_id(agent.name, name) for name in names))


def _find_fix(store: Store, index: Index, scope: Scope, call: HookCall) -> ToolHint | None:
    """Return the past fix for the call's failed command, whose output is first cut as if stored."""
    command, output = (
        strip_noise(to_storable(truncate_middle(text, MAX_TOOL_CHARACTERS)))
        for text in (call.tool.failed_command, call.tool.output)
    )
    return past_fixes.find(store, index, scope, command, output)


def _format_hint(store: Store, hint: ToolHint) -> str:
    """Return a hint as a list item after its source, cut off where it quotes a withdrawn rule."""
    session = hint.session
    lines = rules.cut_withdrawn_rules(store, session.project, [session.id], hint.lines)
    text = "\n  ".join(one_line(line, _MAX_LINE) for line in lines)
    return f"- {session.id[:SHORT_ID_LENGTH]}@{hint.position}: {text}"
