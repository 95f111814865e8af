"""The HTTP routes that an assistant calls. Their names and shapes are those that Palui expects."""

from types import NoneType
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import times
from recalletta.model import Json
from recalletta_service.http.operation import ApiCall, AsgiResponse, Operation, StatusResponse
from recalletta_service.memory import chunks, kb_entries, links, project_contents, search
from recalletta_service.memory.documents import (
    Save,
    Saved,
    require_document,
    require_memory,
    save_document,
)
from recalletta_service.memory.model import DEFAULT_CONTAINER, ContainerRequest, Hit, Query
from recalletta_service.memory.profile import Profile, build_profile
from recalletta_service.storage import documents, memories
from recalletta_service.storage.documents import Status
from recalletta_service.storage.memories import Container, Kind, MemoryRow


# One container in `GET /v1/containers`.
class Summary(Struct, rename="camel"):
    container: str
    memories: int
    documents: int
    last_activity: int | None


# The response of `GET /v1/containers`.
class Containers(Struct):
    containers: list[Summary]


# The query string of `GET /v1/profile`.
class ProfileRequest(ContainerRequest, kw_only=True):
    q: Query | None = None


# The body of `POST /v1/search`.
class MemorySearch(ContainerRequest, kw_only=True):
    q: Query
    limit: Annotated[int, Meta(ge=1, le=50)] = 10


# The response of `POST /v1/search`.
class Results(Struct):
    container: str
    q: str
    results: list[Hit]


# A memory as the API returns it.
class ShownMemory(Struct, rename="camel"):
    id: str
    fact: str
    container: str
    kind: Kind
    current: bool
    document_id: str
    created_at: int


# The response of `GET` and `DELETE /v1/memories/{id}`.
class OneMemory(Struct):
    memory: ShownMemory


# A document as the API returns it.
class ShownDocument(Struct, rename="camel"):
    id: str
    container: str
    title: str | None
    status: Status
    source_id: str | None
    created_at: int
    content: str


# The response of `GET /v1/documents/{id}`.
class OneDocument(Struct):
    document: ShownDocument


# The response of `DELETE /v1/documents/{id}`.
class Deleted(Struct):
    deleted: bool


class RpcAnswer(Struct):
    """JSON-RPC, with `result` or `error`. The method `tools/list` describes the tools."""

    jsonrpc: str
    id: int | str | None = None
    result: Json = {}
    error: Json = {}


def _handle_list_containers(call: ApiCall) -> Containers:
    """Handle `GET /v1/containers`: return each container's counts. The default is always listed."""
    with call.database.reading(call.user) as records:
        found = [
            Summary(c.name, *c.count_contents(), c.active_at)
            for c in memories.list_containers(records)
        ]
    if all(summary.container != DEFAULT_CONTAINER for summary in found):
        found.append(Summary(DEFAULT_CONTAINER, 0, 0, None))
    return Containers(found)


def _handle_profile(call: ApiCall) -> Profile:
    """Handle `GET /v1/profile`: return a container's latest facts, and the hits for `q`."""
    with call.database.reading(call.user) as records:
        return build_profile(records, call.params.container, call.params.q)


def _handle_save(call: ApiCall) -> StatusResponse:
    """Handle `POST /v1/memories`: save a document, and answer 202, or 200 for a duplicate."""
    saved = save_document(call.database, call.user, call.params)
    return StatusResponse(200 if saved.duplicate else 202, saved)


def _handle_search(call: ApiCall) -> Results:
    """Handle `POST /v1/search`: return the best hits for a query in one container.

    Its memories, its linked project, and the text of documents that gave no fact are searched.
    """
    request: MemorySearch = call.params
    with call.database.reading(call.user) as records:
        found = search.search_container(
            records, request.container, request.q, request.limit, "factless"
        )
    return Results(request.container, request.q, [match.hit for match in found])


def _handle_get_memory(call: ApiCall) -> OneMemory:
    """Handle `GET /v1/memories/{id}`: return one memory, current or superseded."""
    with call.database.reading(call.user) as records:
        return _build_memory_response(*require_memory(records, call.path["id"]))


def _handle_delete_memory(call: ApiCall) -> OneMemory:
    """Handle `DELETE /v1/memories/{id}`: erase a memory and return what it said, or raise 404.

    If it was published, it is also removed from the linked project's knowledge base.
    """
    with call.database.writing(call.user) as records:
        container, memory = require_memory(records, call.path["id"])
        shown = _build_memory_response(container, memory)
        kb_entries.delete_memories(records, container, [memory])
    shown.memory.current = False
    return shown


def _build_memory_response(container: Container, memory: MemoryRow) -> OneMemory:
    """Return the response body that shows one memory."""
    is_current = memory.state == "current"
    return OneMemory(
        ShownMemory(
            memory.id,
            memory.fact,
            container.name,
            memory.kind,
            is_current,
            memory.document,
            memory.created_at,
        )
    )


def _handle_get_document(call: ApiCall) -> OneDocument:
    """Handle `GET /v1/documents/{id}`: return a document with its text."""
    with call.database.reading(call.user) as records:
        container, row = require_document(records, call.path["id"])
        content = documents.get_content(container, row.id)
    return OneDocument(
        ShownDocument(
            row.id, container.name, row.title, row.status, row.source_id, row.saved_at, content
        )
    )


def _handle_delete_document(call: ApiCall) -> Deleted:
    """Handle `DELETE /v1/documents/{id}`: erase a document and its chunks. Its memories stay."""
    with call.database.writing(call.user) as records:
        container, document = require_document(records, call.path["id"])
        chunks.remove(container, document.id)
        documents.delete(container, document.id)
        container.touch(times.now())
        records.erased = True
    return Deleted(True)


def _handle_mcp(call: ApiCall) -> AsgiResponse:
    """Handle `POST /mcp`: hand the request to the MCP server."""
    from recalletta_service.memory import mcp_server

    return AsgiResponse(mcp_server.create_app(call))


_MEMORY = "/v1/memories/{id}"
_DOCUMENT = "/v1/documents/{id}"
_SAVED: dict[int, type] = {202: Saved, 200: Saved}
_RPC: dict[int, type] = dict.fromkeys((200, 400, 404, 406, 415), RpcAnswer) | {202: NoneType}

OPERATIONS = [
    Operation(
        "GET", "/v1/containers", _handle_list_containers, "List containers", None, {200: Containers}
    ),
    Operation(
        "GET", "/v1/profile", _handle_profile, "Get a profile", ProfileRequest, {200: Profile}
    ),
    Operation("POST", "/v1/memories", _handle_save, "Save a document", Save, _SAVED),
    Operation(
        "POST", "/v1/search", _handle_search, "Search memories", MemorySearch, {200: Results}
    ),
    Operation("GET", _MEMORY, _handle_get_memory, "Get a memory", None, {200: OneMemory}),
    Operation("DELETE", _MEMORY, _handle_delete_memory, "Delete a memory", None, {200: OneMemory}),
    Operation("GET", _DOCUMENT, _handle_get_document, "Get a document", None, {200: OneDocument}),
    Operation(
        "DELETE", _DOCUMENT, _handle_delete_document, "Erase a document", None, {200: Deleted}
    ),
    Operation("POST", "/mcp", _handle_mcp, "Call the memory tools over MCP", dict, _RPC),
    *links.OPERATIONS,
    *project_contents.OPERATIONS,
]
