"""A session for the reader, which takes it a page of steps at a time, and a long text in parts."""

import os
import re
from pathlib import PurePath
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.history import commits, digest, session_changes
from recalletta.model import Id, Json, Message, Session
from recalletta.search import snippets
from recalletta.store import injections, messages, rules, sessions, summaries
from recalletta.text import one_line, pieces, without_escapes
from recalletta.web import markdown_ast
from recalletta.web.request_context import Desk, from_home

PAGE = 40  # steps
PART = 12_000  # characters

_MOST_LISTED = 200
_MOST_PROMPTS = 200  # of more, an even sample is listed
_ASKED = ("prompt", "task")
_Index = Annotated[int, Meta(ge=0, le=10**9)]


class Which(Struct):
    session: str
    message: str | None = None
    query: str = ""
    rule: str = ""  # with `quote`, names words of its evidence, which an address must not hold
    quote: _Index = 0


class Page(Struct):
    session: Id
    page: _Index
    query: str = ""


class Part(Struct):
    session: Id
    message: Id
    part: _Index | None = None  # else the one that best fits the query
    query: str = ""


class _Step(NamedTuple):
    """A message, a call with its output, or the start of a subagent."""

    type: str
    keys: list[int]
    ids: list[str]


def session(desk: Desk, ask: Which) -> Json:
    store, found = desk.store, sessions.find(desk.store, ask.session)
    children, outline = sessions.subagents(store, found.id), _outline(desk, found)
    named = [n for n, step in enumerate(outline) if ask.message in step.ids]
    quoted = rules.evidence(store, ask.rule)[ask.quote :]
    query = ask.query or (quoted[0].quote if quoted else "")
    parent = sessions.get(store, found.parent) if found.parent else None
    given = {} if found.owner else injections.list_of_session(store, found.id)
    return (desk.shown(found) | digest.of(store, found.id).json()) | {
        "cwd": found.cwd and from_home(found.cwd),
        "page": PAGE,
        "steps": len(outline),
        "messages": sum(len(step.keys) for step in outline),
        "step": next(iter(named or _holding(desk, outline, query)), None),
        "prompts": [n for n, step in enumerate(outline) if step.type in _ASKED],
        "contents": _contents(desk, outline),
        "summary": summaries.of(store, found.id),
        "edited": sessions.touched_files(store, found.id, edited_only=True)[:_MOST_LISTED],
        "subagents": [*map(desk.shown, children[:_MOST_LISTED])],
        "above": parent and desk.shown(parent),
        "inherited": len(messages.inherited(store, found)),
        "given": [
            {"key": key, "event": each.event, "at": times.iso(each.at), "items": len(each.items)}
            for key, each in reversed(given.items())
        ],
    }


def length(desk: Desk, ask: Which) -> Json:
    """For the reader to notice that a session has gone on."""
    found = sessions.get(desk.store, ask.session)
    return {"steps": len(_outline(desk, found)) if found else 0}


def linked_commits(desk: Desk, ask: Which) -> Json:
    """Apart from the rest, since git may take seconds."""
    found = sessions.find(desk.store, ask.session)
    folder = session_changes.folder(desk.store, desk.config, found, os.curdir)
    checkout = session_changes.checkout(desk.store, desk.config, found, folder)
    return {"commits": [link.json() for link in commits.of_session(desk.store, checkout, found)]}


def steps(desk: Desk, ask: Page) -> Json:
    outline = _outline(desk, sessions.find(desk.store, ask.session))
    words, start = markdown_ast.wanted(ask.query), ask.page * PAGE
    return {"steps": [_shown(desk, step, words) for step in outline[start : start + PAGE]]}


def find(desk: Desk, ask: Which) -> Json:
    """The steps that hold some words, since the browser can only find what has been loaded."""
    outline = _outline(desk, sessions.find(desk.store, ask.session))
    return {"steps": _holding(desk, outline, ask.query)}


def message(desk: Desk, ask: Part) -> Json:
    if not (found := messages.get(desk.store, ask.session, ask.message)):
        raise RecallettaError("That message is not stored any more.")
    return _text(found, ask.part, markdown_ast.wanted(ask.query))


def _outline(desk: Desk, found: Session) -> list[_Step]:
    rows = desk.store.rows(
        """SELECT pk, id, type, tool, at FROM messages WHERE session = ? AND NOT retracted
        ORDER BY ordinal, number""",
        sessions.key(desk.store, found.id),
    )
    children = sessions.subagents(desk.store, found.id)[::-1]
    outline: list[_Step] = []
    waiting: dict[str | None, list[_Step]] = {}  # calls made together are answered in their order
    previous = ""
    for pk, key, kind, tool, at in rows:
        while children and children[-1].started_at < at:
            outline.append(_Step("subagent", [], [children.pop().id]))
        if kind != "output" and previous != "call":
            waiting.clear()
        if kind == "output" and waiting.get(tool):
            step = waiting[tool].pop(0)
        else:
            outline.append(step := _Step(kind, [], []))
        step.keys.append(pk)
        step.ids.append(key.hex())
        if (previous := kind) == "call":
            waiting.setdefault(tool, []).append(step)
    return outline + [_Step("subagent", [], [child.id]) for child in reversed(children)]


def _contents(desk: Desk, outline: list[_Step]) -> list[Json]:
    asked = [(n, step) for n, step in enumerate(outline) if step.type in _ASKED]
    return [
        {"step": n, "text": one_line(prompt.text, 90)}
        for n, step in asked[:: len(asked) // _MOST_PROMPTS + 1]
        for prompt in _messages(desk, step)
    ]


def _holding(desk: Desk, outline: list[_Step], query: str) -> list[int]:
    """The steps that have as many of the query's words as any has."""
    if not (words := markdown_ast.wanted(query)):
        return []
    counts = [
        len({word for each in _messages(desk, step) for word in _matches(each.text, words)})
        for step in outline
    ]
    most = max(counts, default=0)
    return [n for n, count in enumerate(counts) if count and count == most]


def _messages(desk: Desk, step: _Step) -> list[Message]:
    return [found for key in step.keys if (found := messages.by_key(desk.store, key))]


def _shown(desk: Desk, step: _Step, words: re.Pattern[str] | None) -> Json:
    if step.type == "subagent" and (child := sessions.get(desk.store, step.ids[0])):
        return {"type": "subagent", "id": child.id, "title": child.title}
    if not (held := _messages(desk, step)):
        return {"type": "gone"}
    first = held[0]
    shown = {"type": first.type, "id": first.id, "at": times.iso(first.at)}
    if first.type not in ("call", "output"):
        return shown | _text(first, None, words)
    subject = first.text.removeprefix(first.tool or "").lstrip().partition("\n")[0]
    return shown | {
        "tool": one_line(first.tool or "Tool", 40),
        "subject": one_line(", ".join(first.files) or subject, 200),
        "failed": held[-1].failed,
        "edits": first.edits,
        "messages": [{"id": each.id, "type": each.type} for each in held],
    }


def _text(found: Message, number: int | None, words: re.Pattern[str] | None) -> Json:
    parts = pieces(without_escapes(found.text), PART, ("\n", " "))
    if number is None and words and len(parts) > 1:
        number = max(range(len(parts)), key=lambda n: len(_matches(parts[n], words)))
    text = parts[number := min(number or 0, len(parts) - 1)]
    if found.type == "call":
        tree = [markdown_ast.code(text, _language(found))]
    elif found.type == "output":
        tree = [markdown_ast.code(text, "diff" * text.startswith("diff --git"))]
    else:  # a later part may begin inside a code block
        tree = [markdown_ast.code(text)] if number else markdown_ast.markdown(text)
    return {"tree": markdown_ast.marked(tree, words), "part": number, "parts": len(parts)}


def _language(call: Message) -> str:
    if "*** Begin Patch" in call.text:
        return "diff"
    return PurePath(call.files[0]).suffix[1:] if call.files else "bash" * ("\n" not in call.text)


def _matches(text: str, words: re.Pattern[str]) -> set[str]:
    """How the matches begin, so that two forms of one word count once."""
    return {piece[:4].lower() for piece, is_match in snippets.highlight(text, words) if is_match}
