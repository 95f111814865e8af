"""The dashboard's endpoints for reading a session: steps in pages, and a long text in parts."""

import os
import re
from pathlib import PurePath
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import times
from recalletta.actions.session_steps import (
    Step,
    find_best_steps,
    find_matching_words,
    list_steps,
    load_messages,
)
from recalletta.actions.sessions import find_commits, format_usage, load_details, load_structure
from recalletta.errors import RecallettaError
from recalletta.history import session_changes
from recalletta.model import Id, Json, Message
from recalletta.store import injections, messages, rules, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import one_line, split_into_chunks, strip_terminal_escapes
from recalletta.web import markdown_ast
from recalletta.web.request_context import RequestContext, abbreviate_home

PAGE_STEPS = 40
PART_CHARACTERS = 12_000

_MAX_LISTED = 200
_MAX_PROMPTS = 200  # if there are more, an even sample is listed
_PROMPT_TYPES = ("prompt", "task")
_Position = Annotated[int, Meta(ge=0, le=10**9)]


class SessionRequest(Struct):
    """A session, and optionally the message, query or quote at which to open it."""

    session: str
    message: str | None = None
    query: str = ""
    # A quote is named by its rule and its position, so that the page's URL does not contain it.
    rule: str = ""
    quote: _Position = 0


class PageRequest(Struct):
    """One page of a session's steps, and a query to highlight."""

    session: Id
    page: _Position
    query: str = ""


class PartRequest(Struct):
    """One part of a long message, and a query to highlight."""

    session: Id
    message: Id
    part: _Position | None = None  # None for the part that best fits the query
    query: str = ""


def get_session(context: RequestContext, request: SessionRequest) -> Json:
    """Return a session's details, its table of contents and the step at which to open it."""
    store = context.store
    session = sessions.resolve(store, request.session)
    details = load_details(store, session, Scope())
    structure = load_structure(store, session, Scope())
    steps = list_steps(store, session.id)
    parent = sessions.get(store, session.parent) if session.parent else None
    injected = {} if session.owner else injections.list_of_session(store, session.id)
    return (context.session_json(session) | details.digest.to_json() | structure.to_json()) | {
        "cwd": session.cwd and abbreviate_home(session.cwd),
        "page": PAGE_STEPS,
        "steps": len(steps),
        "messages": sum(len(step.keys) for step in steps),
        "step": _find_opening_step(store, steps, request),
        "prompts": [n for n, step in enumerate(steps) if step.type in _PROMPT_TYPES],
        "contents": _build_contents(store, steps),
        "summary": details.summary,
        "edited": sessions.touched_files(store, session.id, edited_only=True)[:_MAX_LISTED],
        "subagents": [context.session_json(each) for each in details.subagents[:_MAX_LISTED]],
        "above": parent and context.session_json(parent),
        "planning": structure.planned_in and context.session_json(structure.planned_in),
        "implementing": [context.session_json(each) for each in structure.carried_out_in],
        "models": format_usage(session),
        "inherited": len(details.inherited),
        "given": [
            {"key": key, "event": each.event, "at": times.to_iso(each.at), "items": len(each.items)}
            for key, each in reversed(injected.items())
        ],
    }


def count_steps(context: RequestContext, request: SessionRequest) -> Json:
    """Return how many steps a session has, so that the page notices when it has grown."""
    session = sessions.get(context.store, request.session)
    return {"steps": len(list_steps(context.store, session.id)) if session else 0}


def list_commits(context: RequestContext, request: SessionRequest) -> Json:
    """Return a session's commits. This is an endpoint of its own, since git may take seconds."""
    session = sessions.resolve(context.store, request.session)
    folder = session_changes.choose_resume_folder(context.store, context.config, session, os.curdir)
    commits = find_commits(context.store, context.config, session, folder)
    return {"commits": [commit.to_json() for commit in commits]}


def get_steps(context: RequestContext, request: PageRequest) -> Json:
    """Return one page of a session's steps, with the query's words highlighted."""
    store = context.store
    steps = list_steps(store, sessions.resolve(store, request.session).id)
    pattern = markdown_ast.compile_query(request.query)
    start = request.page * PAGE_STEPS
    page = steps[start : start + PAGE_STEPS]
    return {"steps": [_render_step(store, step, pattern) for step in page]}


def search_steps(context: RequestContext, request: SessionRequest) -> Json:
    """Return the steps that best match a query. The browser can only search those it has loaded."""
    store = context.store
    steps = list_steps(store, sessions.resolve(store, request.session).id)
    return {"steps": find_best_steps(store, steps, markdown_ast.compile_query(request.query))}


def get_message(context: RequestContext, request: PartRequest) -> Json:
    """Return one part of a message as a tree, with the query's words marked. Raise if it is gone."""
    if not (message := messages.get(context.store, request.session, request.message)):
        raise RecallettaError("That message is not stored any more.")
    return _render_part(message, request.part, markdown_ast.compile_query(request.query))


def _find_opening_step(store: Store, steps: list[Step], request: SessionRequest) -> int | None:
    """Return the position of the requested message, else of the best match for a query or quote."""
    for position, step in enumerate(steps):
        if request.message in step.ids:
            return position
    quotes = rules.list_evidence(store, request.rule)[request.quote :]
    query = request.query or (quotes[0].quote if quotes else "")
    return next(iter(find_best_steps(store, steps, markdown_ast.compile_query(query))), None)


def _build_contents(store: Store, steps: list[Step]) -> list[Json]:
    """Return a table of contents: each prompt's position and opening words, sampled if many."""
    prompts = [(n, step) for n, step in enumerate(steps) if step.type in _PROMPT_TYPES]
    return [
        {"step": position, "text": one_line(prompt.text, 90)}
        for position, step in prompts[:: len(prompts) // _MAX_PROMPTS + 1]
        for prompt in load_messages(store, step)
    ]


def _render_step(store: Store, step: Step, pattern: re.Pattern[str] | None) -> Json:
    """Return a step as JSON: a prompt or reply with its text, but a tool call only as a summary."""
    if step.type == "subagent" and (subagent := sessions.get(store, step.ids[0])):
        return {"type": "subagent", "id": subagent.id, "title": subagent.title}
    if not (step_messages := load_messages(store, step)):
        return {"type": "gone"}
    first = step_messages[0]
    header = {
        "type": first.type,
        "id": first.id,
        "at": times.to_iso(first.at),
        "undone": first.undone,
    }
    if first.type not in ("call", "output"):
        return header | _render_part(first, None, pattern)
    subject = first.text.removeprefix(first.tool or "").lstrip().partition("\n")[0]
    return header | {
        "tool": one_line(first.tool or "Tool", 40),
        "subject": one_line(", ".join(first.files) or subject, 200),
        "failed": step_messages[-1].failed,
        "stopped": step_messages[-1].stopped,
        "exit_status": step_messages[-1].exit_status,
        "edits": first.edits,
        "messages": [{"id": message.id, "type": message.type} for message in step_messages],
    }


def _render_part(message: Message, number: int | None, pattern: re.Pattern[str] | None) -> Json:
    """Return a part of a message as a highlighted tree, with the part's number and the count of
    parts.

    A `number` of None means the part that best matches the pattern, or else the first.
    """
    parts = split_into_chunks(strip_terminal_escapes(message.text), PART_CHARACTERS, ("\n", " "))
    if number is None and pattern and len(parts) > 1:
        number = max(range(len(parts)), key=lambda n: len(find_matching_words(parts[n], pattern)))
    number = min(number or 0, len(parts) - 1)
    text = parts[number]
    if message.type == "call":
        tree = [markdown_ast.highlight_code(text, _guess_language(message))]
    elif message.type == "output":
        tree = [markdown_ast.highlight_code(text, "diff" if text.startswith("diff --git") else "")]
    elif number:  # a later part may begin inside a code block
        tree = [markdown_ast.highlight_code(text)]
    else:
        tree = markdown_ast.parse_markdown(text)
    return {"tree": markdown_ast.mark_matches(tree, pattern), "part": number, "parts": len(parts)}


def _guess_language(call: Message) -> str:
    """Return the language or file extension by which to highlight a tool call, or ""."""
    if "*** Begin Patch" in call.text:
        return "diff"
    if call.files:
        return PurePath(call.files[0]).suffix[1:]
    return "" if "\n" in call.text else "bash"
