"""The five tools of `/mcp`. Their names are fixed: Palui treats any other tool as destructive."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Annotated, NamedTuple

import anyio
import msgspec
from msgspec import Meta

from recalletta import times
from recalletta.model import Json
from recalletta_service.http.operation import ApiCall
from recalletta_service.memory import answers, documents, search
from recalletta_service.memory.model import DEFAULT_CONTAINER, ContainerRequest, Query, RankedHit
from recalletta_service.memory.profile import build_profile
from recalletta_service.storage import memories
from recalletta_service.storage.documents import Status
from recalletta_service.sync.apply import build_redactor

_WAIT_SECONDS = 45  # clients tend to give up at 60
_MAX_QUESTIONS = 8  # how many may wait for a model at once

_IncludeChunks = Annotated[bool, Meta(description="Also look in the text of saved documents.")]


class _AddArguments(documents.SaveRequest, kw_only=True):
    """The arguments of `add_memory`."""

    wait: Annotated[bool, Meta(description="Answer once its facts can be found.")] = False


class _SearchArguments(ContainerRequest, kw_only=True):
    """The arguments of `search_memories`."""

    query: Query
    limit: Annotated[int, Meta(ge=1, le=50)] = 10
    include_chunks: _IncludeChunks = False


class _AskArguments(ContainerRequest, kw_only=True):
    """The arguments of `ask_memory`."""

    question: Query
    include_chunks: _IncludeChunks = False


class _ProfileArguments(ContainerRequest, kw_only=True):
    """The arguments of `get_profile`."""

    query: Annotated[str, Meta(max_length=2000, description="Also search for this.")] = ""


class _ListArguments(ContainerRequest, kw_only=True):
    """The arguments of `list_memories`."""

    cursor: Annotated[str, Meta(pattern="^[0-9]{0,15}$", description="A page's nextCursor.")] = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    history: Annotated[bool, Meta(description="Also list superseded facts.")] = False
    needs_review: Annotated[
        bool, Meta(description="Only facts that could do harm if an agent obeyed them.")
    ] = False


class Tool(NamedTuple):
    """One MCP tool: its description, the struct of its arguments and the function that runs it."""

    description: str
    arguments_type: type
    run: Callable[[ApiCall], Awaitable[object]]
    writes: bool = False


async def _add_memory(call: ApiCall) -> Json:
    """Save a document to be remembered, and return its id and status with a note for the assistant.

    With the argument `wait`, wait up to 45 seconds after saving for its facts to be extracted.
    """

    def status() -> Status:
        with call.database.reading(call.user) as records:
            return documents.require_document(records, saved.id)[1].status

    saved = await call.run_in_thread(
        lambda: documents.save_document(call.database, call.user, call.params, is_explicit=True)
    )
    with anyio.move_on_after(_WAIT_SECONDS):
        while call.params.wait and saved.status == "queued":
            saved.status = await call.run_in_thread(status)
            if saved.status == "queued":
                await anyio.sleep(0.2)
    note = {
        "queued": "Saved. Its facts will be found shortly.",
        "done": "Saved, and its facts can be found now.",
        "failed": "Saved, but it could not be read for facts.",
    }[saved.status]
    repeat = "This source_id was saved before, so nothing was added."
    return {**msgspec.to_builtins(saved), "note": repeat if saved.duplicate else note}


def _find_hits(call: ApiCall, query: str, limit: int) -> list[RankedHit]:
    """Search the container that the call names, with documents' text if it sets `include_chunks`."""
    chunks: search.ChunkScope = "all" if call.params.include_chunks else "none"
    with call.database.reading(call.user) as records:
        return search.search_container(records, call.params.container, query, limit, chunks)


async def _search_memories(call: ApiCall) -> object:
    """Return the hits for the call's query, best first."""
    return [
        match.hit
        for match in await call.run_in_thread(
            _find_hits, call, call.params.query, call.params.limit
        )
    ]


async def _ask_memory(call: ApiCall) -> answers.CitedAnswer:
    """Redact the call's question, search for it, and return an answer with citations."""

    def redacted() -> str:
        with call.database.reading(call.user) as records:
            return build_redactor(records)(call.params.question)

    question = await call.run_in_thread(redacted)
    found = await call.run_in_thread(_find_hits, call, question, answers.MAX_SOURCES)
    return await anyio.to_thread.run_sync(
        answers.answer_question, question, found, limiter=_get_question_limiter()
    )


@cache
def _get_question_limiter() -> anyio.CapacityLimiter:
    """Return the thread limiter for questions, which is separate so a slow model blocks nothing else."""
    return anyio.CapacityLimiter(_MAX_QUESTIONS)


def _get_profile(call: ApiCall) -> Json:
    """Return a container's profile as the tool shows it: texts without ids, and an ISO time."""
    with call.database.reading(call.user) as records:
        profile = build_profile(records, call.params.container, call.params.query)
    return {
        "container": profile.container,
        "static": profile.static,
        "dynamic": profile.dynamic,
        "updatedAt": profile.updated_at and times.to_iso(profile.updated_at),
        "staticFacts": [listed.fact for listed in profile.static_memories],
        "dynamicFacts": [listed.fact for listed in profile.dynamic_memories],
        "searchResults": [hit.text for hit in profile.search_results or []],
    }


def _list_memories(call: ApiCall) -> Json:
    """Return a page of a container's memories, newest first, and the names of all containers."""
    arguments: _ListArguments = call.params
    with call.database.reading(call.user) as records:
        containers = {container.name: container for container in memories.list_containers(records)}
        found = []
        if container := containers.get(arguments.container):
            before = int(arguments.cursor.strip() or 2**62)
            found = container.list_page(
                before, arguments.limit + 1, history=arguments.history, risky=arguments.needs_review
            )
    page = found[: arguments.limit]
    return {
        "memories": [
            {
                "id": memory.id,
                "fact": memory.fact,
                "kind": memory.kind,
                "current": memory.state == "current",
                "createdAt": times.to_iso(memory.created_at),
            }
            for memory in page
        ],
        "nextCursor": str(page[-1].number) if len(found) > len(page) else None,
        "containers": list(dict.fromkeys([*containers, DEFAULT_CONTAINER])),
    }


TOOLS = {
    "add_memory": Tool(
        "Remember a fact, a note or part of a conversation. A newer fact replaces an older one.",
        _AddArguments,
        _add_memory,
        writes=True,
    ),
    "search_memories": Tool(
        "Find memories by their words, best first.", _SearchArguments, _search_memories
    ),
    "ask_memory": Tool(
        "Answer a question from memory alone, with citations. If covered is false, it has no answer.",
        _AskArguments,
        _ask_memory,
    ),
    "get_profile": Tool(
        "What is known about the user: lasting facts (static) and recent ones (dynamic).",
        _ProfileArguments,
        lambda call: call.run_in_thread(_get_profile, call),
    ),
    "list_memories": Tool(
        "List memories, newest first.",
        _ListArguments,
        lambda call: call.run_in_thread(_list_memories, call),
    ),
}
