"""The routes that an assistant calls. Their names and shapes are those that Palui expects."""

from types import NoneType
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import times
from recalletta.model import Json
from recalletta_service.http.routes import Answer, Call, Operation, Relay
from recalletta_service.memory import chunks, contents, kb_entries, links, recall
from recalletta_service.memory import documents as memory_documents
from recalletta_service.memory.model import DEFAULT, Hit, InContainer, Query
from recalletta_service.storage import documents, memories
from recalletta_service.storage.documents import Status
from recalletta_service.storage.memories import Container, Kind, Memory


class Summary(Struct, rename="camel"):
    container: str
    memories: int
    documents: int
    last_activity: int | None


class Containers(Struct):
    containers: list[Summary]


class ProfileRequest(InContainer, kw_only=True):
    q: Query | None = None


class MemorySearch(InContainer, kw_only=True):
    q: Query
    limit: Annotated[int, Meta(ge=1, le=50)] = 10


class Results(Struct):
    container: str
    q: str
    results: list[Hit]


class ShownMemory(Struct, rename="camel"):
    id: str
    fact: str
    container: str
    kind: Kind
    current: bool
    document_id: str
    created_at: int


class OneMemory(Struct):
    memory: ShownMemory


class ShownDocument(Struct, rename="camel"):
    id: str
    container: str
    title: str | None
    status: Status
    source_id: str | None
    created_at: int
    content: str


class OneDocument(Struct):
    document: ShownDocument


class Deleted(Struct):
    deleted: bool


class RpcAnswer(Struct):
    """JSON-RPC, with `result` or `error`. The method `tools/list` describes the tools."""

    jsonrpc: str
    id: int | str | None = None
    result: Json = {}
    error: Json = {}


def _containers(call: Call) -> Containers:
    with call.database.reading(call.user) as records:
        found = [Summary(c.name, *c.counts(), c.active_at) for c in memories.containers(records)]
    if all(summary.container != DEFAULT for summary in found):
        found.append(Summary(DEFAULT, 0, 0, None))
    return Containers(found)


def _profile(call: Call) -> recall.Profile:
    with call.database.reading(call.user) as records:
        return recall.profile(records, call.asked.container, call.asked.q)


def _save(call: Call) -> Answer:
    saved = memory_documents.save(call.database, call.user, call.asked)
    return Answer(200 if saved.duplicate else 202, saved)


def _search(call: Call) -> Results:
    asked: MemorySearch = call.asked
    with call.database.reading(call.user) as records:
        found = recall.search(records, asked.container, asked.q, asked.limit, "factless")
    return Results(asked.container, asked.q, [match.hit for match in found])


def _memory(call: Call) -> OneMemory:
    with call.database.reading(call.user) as records:
        return _shown(*memory_documents.memory(records, call.path["id"]))


def _delete_memory(call: Call) -> OneMemory:
    with call.database.writing(call.user) as records:
        container, memory = memory_documents.memory(records, call.path["id"])
        shown = _shown(container, memory)
        kb_entries.delete(records, container, [memory])
    shown.memory.current = False
    return shown


def _shown(container: Container, m: Memory) -> OneMemory:
    is_current = m.state == "current"
    return OneMemory(
        ShownMemory(m.id, m.fact, container.name, m.kind, is_current, m.document, m.created_at)
    )


def _document(call: Call) -> OneDocument:
    with call.database.reading(call.user) as records:
        container, d = memory_documents.document(records, call.path["id"])
        content = documents.content(container, d.id)
    return OneDocument(
        ShownDocument(d.id, container.name, d.title, d.status, d.source_id, d.saved_at, content)
    )


def _delete_document(call: Call) -> Deleted:
    with call.database.writing(call.user) as records:
        container, document = memory_documents.document(records, call.path["id"])
        chunks.remove(container, document.id)
        documents.delete(container, document.id)
        container.touch(times.now())
        records.erased = True
    return Deleted(True)


def _mcp(call: Call) -> Relay:
    from recalletta_service.memory import transport

    return Relay(transport.app(call))


_MEMORY, _DOCUMENT = "/v1/memories/{id}", "/v1/documents/{id}"
_SAVED: dict[int, type] = {202: memory_documents.Saved, 200: memory_documents.Saved}
_RPC: dict[int, type] = dict.fromkeys((200, 400, 404, 406, 415), RpcAnswer) | {202: NoneType}

OPERATIONS = [
    Operation("GET", "/v1/containers", _containers, "List containers", None, {200: Containers}),
    Operation(
        "GET", "/v1/profile", _profile, "Get a profile", ProfileRequest, {200: recall.Profile}
    ),
    Operation("POST", "/v1/memories", _save, "Save a document", memory_documents.Save, _SAVED),
    Operation("POST", "/v1/search", _search, "Search memories", MemorySearch, {200: Results}),
    Operation("GET", _MEMORY, _memory, "Get a memory", None, {200: OneMemory}),
    Operation("DELETE", _MEMORY, _delete_memory, "Delete a memory", None, {200: OneMemory}),
    Operation("GET", _DOCUMENT, _document, "Get a document", None, {200: OneDocument}),
    Operation("DELETE", _DOCUMENT, _delete_document, "Erase a document", None, {200: Deleted}),
    Operation("POST", "/mcp", _mcp, "Call the memory tools over MCP", dict, _RPC),
    *links.OPERATIONS,
    *contents.OPERATIONS,
]
