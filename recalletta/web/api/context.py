"""The dashboard's endpoints for the context that an agent would get, and that past sessions got."""

import os
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import agents, files, times
from recalletta.actions import daemon_control
from recalletta.actions.context_preview import explain_silence, preview_session
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.store import injections, kb, projects, rules, sessions
from recalletta.store.injections import ContextItem, Injection
from recalletta.text import escape_block_tags, strip_injected, to_storable
from recalletta.web.request_context import RequestContext, abbreviate_home

_LINE_PREFIXES = {
    "project": ("Project: ", "Branch: ", "Uncommitted: ", "Recent commits:"),
    "backlog": ("Memory backlog: ",),
    "note": ("- Noted by ",),
    "own": ("This session, before",),
}


class PreviewRequest(Struct):
    """The agent, place and first prompt of an imagined session."""

    agent: str
    project: str | None = None
    folder: str = ""  # if no project is chosen
    prompt: str = ""


class InjectionRequest(Struct):
    """The key of a recorded injection."""

    key: Annotated[int, Meta(ge=0, le=2**62)]


def preview(context: RequestContext, request: PreviewRequest) -> Json:
    """Return the context that a new session would get at its start and with its first prompt.

    First ingest the spooled turns if no daemon runs, and update the index. The reply also gives the
    budget, any reason why nothing would be injected, and whether the index is behind.
    """
    daemon_control.process_spool_without_daemon(context.store)
    agent = agents.get_agent(request.agent)
    folder = _resolve_folder(context, request)
    prompt = strip_injected(to_storable(request.prompt)).strip()
    is_current = context.update_index()
    start, hint = preview_session(
        context.store, context.shared.index, context.config, agent, folder, prompt
    )
    return {
        "folder": abbreviate_home(folder),
        "start": _annotate_text(context, start.text, start.items),
        "prompt": None if hint is None else _annotate_text(context, hint.text, hint.items),
        "budget": context.config.start_budget,
        "silence": explain_silence(context.store, context.config, folder),
        "adds_id": context.config.messages_enabled,
        "is_behind": not is_current,
    }


def list_injections(context: RequestContext) -> Json:
    """Return the recorded injections without their text, latest first, except those of isolated
    projects.
    """
    hidden = context.build_scope(None).hidden_projects
    listed = []
    for key, injection in injections.list_all(context.store).items():
        session = sessions.get_own(context.store, injection.session)
        if not (session and session.project in hidden):
            kinds = [item.kind for item in injection.items]
            listed.append(_describe_injection(context, injection) | {"key": key, "kinds": kinds})
    return {"given": listed, "kept": injections.MAX_LOGGED}


def get_injection(context: RequestContext, request: InjectionRequest) -> Json:
    """Return one recorded injection, with its text and each item's reason. Raise if it is gone."""
    if not (injection := injections.get(context.store, request.key)):
        raise RecallettaError("That context is not kept any more.")
    annotated = _annotate_text(context, injection.text or "", injection.items)
    return _describe_injection(context, injection) | annotated


def _describe_injection(context: RequestContext, injection: Injection) -> Json:
    """Return an injection's agent, event, time, size and session as JSON."""
    session = sessions.get_own(context.store, injection.session)
    return {
        "agent": injection.agent,
        "event": injection.event,
        "at": times.to_iso(injection.at),
        "characters": injection.characters,
        "session": session and context.session_json(session),
    }


def _resolve_folder(context: RequestContext, request: PreviewRequest) -> str:
    """Return the chosen project's folder, or else the typed one, or else home. Raise if it is
    missing.
    """
    if project := context.get_project(request.project):
        if folder := projects.main_folder(context.store, project.id):
            return folder
        raise RecallettaError(
            f"{project.name} has no folder on this machine.", fix="clone it, and name that folder"
        )
    folder = os.path.expanduser(to_storable(request.folder).strip() or "~")
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise UsageError("That is not a folder.", fix="give a whole path, or one from ~")
    return files.canonical(folder)


def _annotate_text(context: RequestContext, text: str, items: Sequence[ContextItem]) -> Json:
    """Return a context's text, its items with their titles, and the text split into runs of lines.

    Each run has the index of the item that it belongs to, or None.
    """
    described = [
        {"kind": i.kind, "id": i.id, "why": i.why, "title": _get_title(context, i)} for i in items
    ]
    starts = [
        _line_prefixes(item, each["title"]) for item, each in zip(items, described, strict=True)
    ]
    runs: list[Json] = []
    for line in (f"{line}\n" for line in text.split("\n") if text):
        if line.startswith("  ") and runs:
            owner = runs[-1]["item"]
        else:
            owner = next((n for n, start in enumerate(starts) if line.startswith(start)), None)
        if runs and runs[-1]["item"] == owner:
            runs[-1]["text"] += line
        else:
            runs.append({"item": owner, "text": line})
    return {"text": text, "items": described, "runs": runs}


def _line_prefixes(item: ContextItem, title: str | None) -> tuple[str, ...]:
    """Return the prefixes by which an item's lines can be recognized in a context's text."""
    if item.kind in _LINE_PREFIXES:
        return _LINE_PREFIXES[item.kind]
    by_id = f"- {item.id[:SHORT_ID_LENGTH]}"
    return (by_id, escape_block_tags(f"- {title}\n")) if item.kind == "rule" else (by_id,)


def _get_title(context: RequestContext, item: ContextItem) -> str | None:
    """Return an item's rule text, entry path or session title; None if erased, "" for other kinds."""
    match item.kind:
        case "rule":
            return rule.text if (rule := rules.get(context.store, item.id)) else None
        case "entry":
            return entry.path if (entry := kb.get(context.store, item.id)) else None
        case "session":
            return session.title if (session := sessions.get(context.store, item.id)) else None
        case _:
            return ""
