"""The five tools of `/mcp`. Palui takes a tool of any other name for a destructive one."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Annotated, NamedTuple

import anyio
import msgspec
from msgspec import Meta

from recalletta import times
from recalletta.model import Json
from recalletta_service.http.routes import Call
from recalletta_service.memory import answers, documents, recall
from recalletta_service.memory.model import DEFAULT, InContainer, Match, Query
from recalletta_service.storage import memories
from recalletta_service.storage.documents import Status
from recalletta_service.sync.apply import redactor

_WAIT_SECONDS = 45  # clients tend to give up at 60
_MOST_QUESTIONS = 8  # that wait for a model at once

_Chunks = Annotated[bool, Meta(description="Also look in the text of saved documents.")]


class _Add(documents.Note, kw_only=True):
    wait: Annotated[bool, Meta(description="Answer once its facts can be found.")] = False


class _Search(InContainer, kw_only=True):
    query: Query
    limit: Annotated[int, Meta(ge=1, le=50)] = 10
    include_chunks: _Chunks = False


class _Ask(InContainer, kw_only=True):
    question: Query
    include_chunks: _Chunks = False


class _Profile(InContainer, kw_only=True):
    query: Annotated[str, Meta(max_length=2000, description="Also search for this.")] = ""


class _List(InContainer, kw_only=True):
    cursor: Annotated[str, Meta(pattern="^[0-9]{0,15}$", description="A page's nextCursor.")] = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    history: Annotated[bool, Meta(description="Also list superseded facts.")] = False
    needs_review: Annotated[
        bool, Meta(description="Only facts that could do harm if an agent obeyed them.")
    ] = False


class Tool(NamedTuple):
    description: str
    takes: type
    run: Callable[[Call], Awaitable[object]]
    writes: bool = False


async def _add(call: Call) -> Json:
    def status() -> Status:
        with call.database.reading(call.user) as records:
            return documents.document(records, saved.id)[1].status

    saved = await call.run(
        lambda: documents.save(call.database, call.user, call.asked, is_explicit=True)
    )
    with anyio.move_on_after(_WAIT_SECONDS):
        while call.asked.wait and saved.status == "queued":
            saved.status = await call.run(status)
            await anyio.sleep(0.2 if saved.status == "queued" else 0)
    note = {
        "queued": "Saved. Its facts will be found shortly.",
        "done": "Saved, and its facts can be found now.",
        "failed": "Saved, but it could not be read for facts.",
    }[saved.status]
    repeat = "This source_id was saved before, so nothing was added."
    return {**msgspec.to_builtins(saved), "note": repeat if saved.duplicate else note}


def _found(call: Call, query: str, limit: int) -> list[Match]:
    chunks: recall.Chunks = "all" if call.asked.include_chunks else "none"
    with call.database.reading(call.user) as records:
        return recall.search(records, call.asked.container, query, limit, chunks)


async def _search(call: Call) -> object:
    return [match.hit for match in await call.run(_found, call, call.asked.query, call.asked.limit)]


async def _ask(call: Call) -> answers.Answered:
    def redacted() -> str:
        with call.database.reading(call.user) as records:
            return redactor(records)(call.asked.question)

    question = await call.run(redacted)
    found = await call.run(_found, call, question, answers.SOURCES)
    return await anyio.to_thread.run_sync(answers.answer, question, found, limiter=_asking())


@cache
def _asking() -> anyio.CapacityLimiter:
    """Threads of their own, so that a slow model holds up no other request."""
    return anyio.CapacityLimiter(_MOST_QUESTIONS)


def _profile(call: Call) -> Json:
    with call.database.reading(call.user) as records:
        profile = recall.profile(records, call.asked.container, call.asked.query)
    return {
        "container": profile.container,
        "static": profile.static,
        "dynamic": profile.dynamic,
        "updatedAt": profile.updated_at and times.iso(profile.updated_at),
        "staticFacts": [listed.fact for listed in profile.static_memories],
        "dynamicFacts": [listed.fact for listed in profile.dynamic_memories],
        "searchResults": [hit.text for hit in profile.search_results or []],
    }


def _list(call: Call) -> Json:
    asked: _List = call.asked
    with call.database.reading(call.user) as records:
        containers = {container.name: container for container in memories.containers(records)}
        found = []
        if container := containers.get(asked.container):
            before, flags = int(asked.cursor.strip() or 2**62), (asked.history, asked.needs_review)
            found = container.listed(before, asked.limit + 1, history=flags[0], risky=flags[1])
    page = found[: asked.limit]
    return {
        "memories": [
            {
                "id": memory.id,
                "fact": memory.fact,
                "kind": memory.kind,
                "current": memory.state == "current",
                "createdAt": times.iso(memory.created_at),
            }
            for memory in page
        ],
        "nextCursor": str(page[-1].number) if len(found) > len(page) else None,
        "containers": list(dict.fromkeys([*containers, DEFAULT])),
    }


TOOLS = {
    "add_memory": Tool(
        "Remember a fact, a note or part of a conversation. A newer fact replaces an older one.",
        _Add,
        _add,
        writes=True,
    ),
    "search_memories": Tool("Find memories by their words, best first.", _Search, _search),
    "ask_memory": Tool(
        "Answer a question from memory alone, with citations. If covered is false, it has no answer.",
        _Ask,
        _ask,
    ),
    "get_profile": Tool(
        "What is known about the user: lasting facts (static) and recent ones (dynamic).",
        _Profile,
        lambda call: call.run(_profile, call),
    ),
    "list_memories": Tool(
        "List memories, newest first.", _List, lambda call: call.run(_list, call)
    ),
}
