"""What an agent would be given, by the hooks' own code, and what past sessions were given."""

import os
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import agents, files, times
from recalletta.actions import daemon_control
from recalletta.agents.hooks import HookCall, HookKind
from recalletta.context import delivery_log, injection
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID, Json, new_id
from recalletta.store import injections, kb, projects, rules, sessions
from recalletta.store.injections import Injection, Item
from recalletta.store.privacy import policy
from recalletta.text import inert, storable, without_ours
from recalletta.web.request_context import Desk, from_home

_BEGINNINGS = {
    "project": ("Project: ", "Branch: ", "Uncommitted: ", "Recent commits:"),
    "backlog": ("Memory backlog: ",),
    "own": ("This session, before",),
}


class Trial(Struct):
    agent: str
    project: str | None = None
    folder: str = ""  # if no project is chosen
    prompt: str = ""


class Which(Struct):
    key: Annotated[int, Meta(ge=0, le=2**62)]


def preview(desk: Desk, ask: Trial) -> Json:
    """A new session's start and its first prompt. Nothing is recorded or learned."""
    daemon_control.stand_in(desk.store)
    agent, folder = agents.named(ask.agent), _folder(desk, ask)
    prompt = without_ours(storable(ask.prompt)).strip()
    session, is_current = new_id(), desk.has_current_index()
    log = delivery_log.InMemoryDeliveryLog(session)

    def at(kind: HookKind, said: str) -> Json:
        call = HookCall(kind, kind, session, folder, prompt=said)
        build = injection.build_for_start if kind == "start" else injection.build_for_prompt
        context = build(desk.store, desk.shared.index, desk.config, agent, call, log)
        return _explained(desk, context.text, context.items)

    return {
        "folder": from_home(folder),
        "start": at("start", ""),
        "prompt": at("prompt", prompt)
        if prompt and "prompt" in agent.hooks.events.values()
        else None,
        "budget": desk.config.start_budget,
        "silence": _silence(desk, folder),
        "adds_id": desk.config.messages_enabled,
        "is_behind": not is_current,
    }


def given(desk: Desk) -> Json:
    hidden, listed = desk.scope(None).hidden, []
    for key, each in injections.list_all(desk.store).items():
        session = sessions.own(desk.store, each.session)
        if not (session and session.project in hidden):
            listed.append(_facts(desk, each) | {"key": key, "kinds": [i.kind for i in each.items]})
    return {"given": listed, "kept": injections.KEPT}


def one(desk: Desk, ask: Which) -> Json:
    if not (found := injections.get(desk.store, ask.key)):
        raise RecallettaError("That context is not kept any more.")
    return _facts(desk, found) | _explained(desk, found.text or "", found.items)


def _facts(desk: Desk, each: Injection) -> Json:
    session = sessions.own(desk.store, each.session)
    return {
        "agent": each.agent,
        "event": each.event,
        "at": times.iso(each.at),
        "characters": each.characters,
        "session": session and desk.shown(session),
    }


def _folder(desk: Desk, ask: Trial) -> str:
    if project := desk.project(ask.project):
        if folder := projects.folder_of(desk.store, project.id):
            return folder
        raise RecallettaError(
            f"{project.name} has no folder on this machine.", fix="clone it, and name that folder"
        )
    folder = os.path.expanduser(storable(ask.folder).strip() or "~")
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise UsageError("That is not a folder.", fix="give a whole path, or one from ~")
    return files.canonical(folder)


def _silence(desk: Desk, folder: str) -> str | None:
    """Why nothing, or nothing with a prompt, is given."""
    allowed = policy.current(desk.store, desk.config)
    reasons = (
        (allowed.paused, "Memory is paused. `recalletta unpause` ends that."),
        (not allowed.allows_folder(folder), "This folder is excluded from memory."),
        (not desk.config.hook_inject_context, "The setting `hook.inject_context` is off."),
        (not desk.config.hook_inject_prompt, "The setting `hook.inject_prompt` is off."),
    )
    return next((reason for holds, reason in reasons if holds), None)


def _explained(desk: Desk, text: str, items: Sequence[Item]) -> Json:
    """The text in runs of lines, each with the number of the item that it tells of, if any."""
    shown = [{"kind": i.kind, "id": i.id, "why": i.why, "title": _title(desk, i)} for i in items]
    starts = [
        _BEGINNINGS.get(item.kind)
        or (f"- {item.id[:SHORT_ID]}", *[inert(f"- {each['title']}\n")] * (item.kind == "rule"))
        for item, each in zip(items, shown, strict=True)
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
    return {"text": text, "items": shown, "runs": runs}


def _title(desk: Desk, item: Item) -> str | None:
    """None for what has been erased since."""
    match item.kind:
        case "rule":
            return rule.text if (rule := rules.get(desk.store, item.id)) else None
        case "entry":
            return next((entry.path for entry in kb.select(desk.store, "id = ?", item.id)), None)
        case "session":
            return session.title if (session := sessions.get(desk.store, item.id)) else None
        case _:
            return ""
