"""Builds the start context, which a session begins with. It reads only the local store and git."""

import time
from dataclasses import dataclass, replace

from recalletta import git
from recalletta.agents.base import Agent
from recalletta.config import Config
from recalletta.context import (
    backlog_notice,
    hint,
    kb_section,
    note_section,
    recent_work,
    render,
    rules,
)
from recalletta.context.render import Context, fit_lines
from recalletta.history import digest, freshness
from recalletta.history.recalled import RecalledSession, format_names
from recalletta.kb.agent_notes import Reader
from recalletta.model import Project
from recalletta.search import engine
from recalletta.search.boosts import WorkContext
from recalletta.search.index import Index
from recalletta.store import projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import one_line, wrap_in_block

_MAX_SESSIONS = 15  # that may be quoted for a prompt
_QUOTED_CHARACTERS = 2700
_MAX_UNQUOTED = 2  # that match by meaning alone
_SHOWN_CHANGES = 6
_SHOWN_COMMITS = 3
# The share of `start.budget` for all but rules and pins, without a prompt. By default that leaves
# room under 2,500 characters for the session's own id, which the hook adds.
_UNASKED_SHARE = 0.37
_MIN_UNASKED_BUDGET = 2200
_RELEVANCE_FLOOR = 0.25  # of the best hit's score
# Each is a share of what the parts before it have left. The rules come first.
_GIT_SHARE = 0.3
_OWN_SHARE = 0.5
_ENTRIES_SHARE = 0.6
_ENTRIES_SHARE_BESIDE_THREAD = 0.35
_NOTES_SHARE = 0.35
_MIN_GIT_BUDGET = 120  # characters: the project is named in the smallest budget too
_PROJECT_ITEM = ContextItem("project", "", "the folder that the session starts in")
_BACKLOG_ITEM = ContextItem("backlog", "", "prompts wait for a model to look for rules in them")


@dataclass(frozen=True)
class RunningSession:
    """The session that a start context is for, where that is known."""

    lineage: tuple[str, ...] = ()  # its own id, then those of the sessions that it was forked from
    is_compacted: bool = False
    git_seconds: float = git.TIMEOUT_SECONDS
    agent: Agent | None = None
    caller: str | None = None  # the name of an agent that asks by a command or a tool
    pending_prompt: str = ""  # the prompt that the context comes with, if it comes late
    has_tools: bool = False  # its agent has our MCP server
    is_unasked: bool = False  # a hook injects the context, so it holds only what is likely to help


def build(
    store: Store,
    index: Index,
    config: Config,
    cwd: str,
    prompt: str = "",
    running: RunningSession = RunningSession(),
) -> Context:
    """Return a folder's start context: rules, git state, entries, agents' notes and past sessions.

    It also has any notice of waiting tasks and, after a compaction, a summary of the running
    session. It fits the `start.budget` setting, most of which is kept for rules and pins. A prompt
    selects related entries and sessions instead of the thread and the latest, and may use it all.
    A context that nobody asked for has no commits and no sessions outside the thread, and is empty
    if it would only tell what the agent can see for itself.
    """
    place = projects.inspect_folder(config, cwd)
    project = projects.find_for_folder(store, place)
    began = time.monotonic()
    state = git.read_status(place.checkout, running.git_seconds) if place.checkout else None
    git_seconds_left = running.git_seconds - (time.monotonic() - began)
    scope = _build_scope(store, config, project, prompt, running)
    pinned = [
        RecalledSession(session, kb_section.PINNED_REASON)
        for session in filter(scope.is_visible, kb_section.list_pinned_sessions(store, project))
    ]
    thread: list[RecalledSession] = []
    others: list[RecalledSession] = []
    related: list[RecalledSession] = []
    if project and not prompt.strip():
        agent = running.agent.name if running.agent else None
        thread = recent_work.choose_thread(store, scope, state, place.root, agent)
        if not running.is_unasked:
            others = recent_work.choose_others(
                store, scope, state.branch if state else None, thread
            )
    elif project or not place.checkout:
        related = _find_related(store, index, config, prompt, scope, state)
    pinned_ids = {entry.session.id for entry in pinned}
    others, related = (
        [entry for entry in group if entry.session.id not in pinned_ids]
        for group in (others, related)
    )
    pinned, thread, others, related = _add_warnings(
        store, place.checkout, [pinned, thread, others, related], git_seconds_left
    )

    budget = config.start_budget - len(wrap_in_block("")) - 1
    project_id = project.id if project else None
    session = next(iter(running.lineage), "")
    audience = rules.Audience(
        project_id, place, running.agent, running.pending_prompt or prompt, session
    )
    rules_section = rules.build_for_start(store, config, audience, prompt)
    lines = [*rules_section.lines, ""] if rules_section.lines else []

    # What is left of this is for the parts that the user did not ask for. Rules and pins add to it.
    allowance = budget
    if not prompt.strip():
        allowance = max(_MIN_UNASKED_BUDGET, int(config.start_budget * _UNASKED_SHARE))
    allowance += render.count_characters(lines)

    def left(share: float = 1, is_pinned: bool = False) -> int:
        """Return this share of the characters that the lines so far leave for the next part."""
        limit = budget if is_pinned else min(budget, allowance)
        return int(share * (limit - render.count_characters(lines)))

    name = one_line(project.name if project else place.project_name, 100)
    facts = render.format_preamble(config, place)
    if running.is_unasked:
        facts += _format_place(name, state)
    else:
        facts += [f"Project: {name}", *format_git_state(store, config, state)]
    lines += fit_lines(facts, max(left(_GIT_SHARE), min(left(), _MIN_GIT_BUDGET)))
    items = [*rules_section.to_items(), _PROJECT_ITEM]
    backlog = None
    if running.has_tools or not running.is_unasked:  # the tasks can only be done with our tools
        backlog = backlog_notice.build(store, config, project, is_unasked=running.is_unasked)
    if backlog_lines := fit_lines([backlog] if backlog else [], left()):
        lines += backlog_lines
        items.append(_BACKLOG_ITEM)
    if running.is_compacted:
        own = rules.cut_withdrawn_rules(
            store, project_id, running.lineage, _format_own_summary(store, running)
        )
        lines += fit_lines(own, left(_OWN_SHARE))
        if own:
            items.append(ContextItem("own", "", "what a compaction must not lose"))
    # Pins are measured first, so that a small budget goes to them and not to the thread.
    share = _ENTRIES_SHARE if pinned or thread or others or related else 1
    for_entries = left(share, is_pinned=True)
    kb_lines, kb_items, pinned_size = kb_section.build(
        store,
        config,
        project,
        prompt,
        for_entries,
        running.has_tools,
        left(share if prompt.strip() or not thread else _ENTRIES_SHARE_BESIDE_THREAD),
    )
    for_pinned = left(is_pinned=True) - render.count_characters(kb_lines)
    pinned_lines, shown = _format_pinned(store, config, pinned, for_pinned, running.has_tools)
    allowance += pinned_size + render.count_characters(pinned_lines)
    for_notes = int(_NOTES_SHARE * (left() - render.count_characters(kb_lines + pinned_lines)))
    notes = _build_notes(store, config, project, cwd, prompt, running, for_notes)
    kb_lines += ["", *notes.lines] if notes.lines else []
    itself = sessions.get(store, session) if running.is_compacted else None
    for_thread = left() - render.count_characters(kb_lines + pinned_lines)
    thread_lines, in_thread = recent_work.format_thread(
        store, config, thread, itself, for_thread, running.has_tools
    )
    lines += (*thread_lines, *kb_lines, *pinned_lines)
    if prompt.strip():
        last_lines, last = hint.format_quoted(store, config, related, left(), running.has_tools)
        last_lines[:0] = [""] if last else []
    else:
        last_lines, last = recent_work.format_others(
            store, config, others, left(), running.has_tools
        )
    recalled = {entry.session.id: entry for entry in (*in_thread, *shown, *last)}.values()
    items += (*kb_items, *notes.items, *(entry.item for entry in recalled))
    has_memory = rules_section.lines or any(i not in (_PROJECT_ITEM, _BACKLOG_ITEM) for i in items)
    if running.is_unasked and not has_memory:
        if backlog_lines:
            return Context(wrap_in_block("\n".join(backlog_lines)), [], (_BACKLOG_ITEM,))
        return Context("", [])
    text = wrap_in_block("\n".join(lines + last_lines))
    return Context(text, [entry.session for entry in recalled], tuple(items), notes.places)


def _build_notes(
    store: Store,
    config: Config,
    project: Project | None,
    cwd: str,
    prompt: str,
    running: RunningSession,
    budget: int,
) -> note_section.Section:
    """Return the other agents' notes that match the prompt or, without one, the latest."""
    reader = Reader(running.agent.name if running.agent else running.caller, cwd)
    if prompt.strip():
        return note_section.build_matching(store, config, project, reader, [prompt], budget)
    return note_section.build_latest(store, config, project, reader, budget, running.has_tools)


def _build_scope(
    store: Store, config: Config, project: Project | None, prompt: str, running: RunningSession
) -> Scope:
    """Return the scope of the sessions that may be recalled. In a folder that is no project, a
    prompt may mean any project.
    """
    if project:
        return visibility.agent_project_scope(store, config, project, running.lineage)
    scope = visibility.agent_scope(store, config, None) if prompt.strip() else Scope()
    return replace(scope, hidden_sessions=scope.hidden_sessions + running.lineage)


def _add_warnings(
    store: Store, checkout: git.Checkout | None, groups: list[list[RecalledSession]], seconds: float
) -> list[list[RecalledSession]]:
    """Return the groups with a note on each session whose work is out of date. Git runs once."""
    entries = [entry for group in groups for entry in group]
    warned = iter(freshness.add_warnings(store, checkout, entries, seconds))
    return [[next(warned) for _ in group] for group in groups]


def _format_pinned(
    store: Store,
    config: Config,
    recalled: list[RecalledSession],
    budget: int,
    has_tools: bool,
) -> tuple[list[str], list[RecalledSession]]:
    """Return a heading and lines for as many pinned sessions as fit the budget, and those sessions."""
    lines = ["", f"Pinned sessions ({render.format_history_disclaimer(has_tools)}):"]
    shown = []
    for entry in recalled:
        session = entry.session
        described = render.format_session(store, config, entry, min(400, config.start_budget // 8))
        described = rules.cut_withdrawn_rules(store, session.project, [session.id], described)
        fitted = fit_lines([*lines, *described], budget)
        min_lines = 3 if entry.note else 2  # its label, any note, and one line about it
        if len(fitted) < len(lines) + min_lines:
            break
        lines = fitted
        shown.append(entry)
    return (lines if shown else []), shown


def _format_place(project: str, state: git.CheckoutStatus | None) -> list[str]:
    """Return one line with the project and branch, and one with any uncommitted files."""
    branch, *changes = _format_work_tree(state) if state else [""]
    return [" · ".join(filter(None, (f"Project: {project}", branch))), *changes]


def _format_work_tree(state: git.CheckoutStatus) -> list[str]:
    """Return a line with the branch, and one with any uncommitted files."""
    lines = [f"Branch: {one_line(state.branch or 'none (detached HEAD)', 100)}"]
    if state.changes:
        lines.append(f"Uncommitted: {format_names(state.changes, _SHOWN_CHANGES)}")
    return lines


def format_git_state(store: Store, config: Config, state: git.CheckoutStatus | None) -> list[str]:
    """Return lines with the branch, the uncommitted files and the latest commits (redacted)."""
    if state is None:
        return []
    lines = _format_work_tree(state)
    if state.commits:
        commits = map(redaction.display_redactor(store, config), state.commits[:_SHOWN_COMMITS])
        lines += ["Recent commits:", *(f"  {one_line(commit, 90)}" for commit in commits)]
    return lines


def _format_own_summary(store: Store, running: RunningSession) -> list[str]:
    """Return lines with the goal, decisions and open work of a session that was just compacted."""
    goals = (render.format_goal(store, session, 600) for session in reversed(running.lineage))
    if not (goal := next(filter(None, goals), None)):
        return []
    summary = digest.get_or_build(store, running.lineage[0])
    return [
        "",
        "This session, before it was compacted:",
        f"  Goal: {goal}",
        *(f"  Decided: {sentence}" for sentence in summary.decisions),
        *(f"  Left: {sentence}" for sentence in summary.left),
    ]


def _find_related(
    store: Store,
    index: Index,
    config: Config,
    prompt: str,
    scope: Scope,
    state: git.CheckoutStatus | None,
) -> list[RecalledSession]:
    """Return the sessions with the best quotes for a prompt, then any that match by meaning alone.

    Those that score far below the best are dropped.
    """
    if not prompt.strip():
        return []
    present = WorkContext(
        branch=state.branch if state else None, files=render.get_uncommitted_paths(state)
    )
    budget = min(_QUOTED_CHARACTERS, int(config.start_budget * _ENTRIES_SHARE))
    hits = engine.search(
        store, index, prompt, scope, _MAX_SESSIONS, present, config, budget, with_snippets=False
    )
    names = projects.names_by_id(store) if hits and not scope.project else {}
    by_meaning = [hit for hit in hits[:_MAX_UNQUOTED] if not hit.passage]
    quoted = sorted((hit for hit in hits if hit.quotes), key=lambda hit: hit.quote_rank)
    return [
        RecalledSession(
            hit.session,
            "matches the prompt",
            hit.snippet,
            names.get(hit.session.project),
            hit.quotes,
        )
        for hit in (*quoted, *by_meaning)
        if hit.score >= hits[0].score * _RELEVANCE_FLOOR
    ]
