"""Saving a document and the facts found in it, and looking up containers, documents and memories."""

import secrets
from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalletta import times
from recalletta.model import stable_id
from recalletta.text import strip_multiline_blocks, to_printable
from recalletta_service.http.errors import HttpError
from recalletta_service.memory import chunks, extraction, facts, kb_entries, llm, turns
from recalletta_service.memory.model import ContainerRequest, Fact
from recalletta_service.storage import Database, Records, documents, memories
from recalletta_service.storage.documents import DocumentRow
from recalletta_service.storage.memories import Container, MemoryRow
from recalletta_service.storage.model import User
from recalletta_service.sync.apply import build_redactor

MAX_CONTENT_LENGTH = 1_000_000
_MAX_INLINE_EXTRACTION = 20_000  # characters; with no model, a shorter document skips the queue


class SaveRequest(ContainerRequest, kw_only=True):
    """The fields that `POST /v1/memories` and the `add_memory` tool have in common."""

    content: Annotated[str, Meta(max_length=MAX_CONTENT_LENGTH, description="Its text.")] | None = (
        None
    )
    url: Annotated[str, Meta(description="Not supported: send the text as content.")] | None = None
    title: Annotated[str, Meta(max_length=300)] | None = None
    source_id: (
        Annotated[
            str,
            Meta(min_length=1, max_length=200, description="Your id for it. A repeat is ignored."),
        ]
        | None
    ) = None
    document_date: (
        Annotated[str, Meta(max_length=40, description="When it was written: YYYY-MM-DD.")] | None
    ) = None


# One message of a saved conversation.
class Said(Struct):
    role: str
    content: str


# The body of `POST /v1/memories`: either `content` or `messages`.
class Save(SaveRequest, kw_only=True):
    messages: list[Said] | None = None


# The response of `POST /v1/memories`.
class Saved(Struct, rename="camel"):
    id: str
    container: str
    status: Literal["queued", "done", "failed"]
    source_id: str | None
    duplicate: bool


def save_document(
    database: Database, user: User, request: SaveRequest, *, is_explicit: bool = False
) -> Saved:
    """Redact and store a document, creating its container if need be, and return its id and status.

    With no model configured, a short document's facts are extracted, stored and published at once.
    Otherwise the worker does that. The status returned for a new document is "queued" either way.
    `is_explicit` means that the user asked to remember it, so a short text always gives a fact.

    If its `source_id` was saved before, return that document instead, marked as a duplicate. Raise
    400 for invalid content or an invalid date.
    """
    content = _validate_content(request)
    now = times.now()
    stated_at = times.from_iso(request.document_date) if request.document_date else now
    if stated_at is None:
        raise _invalid_request("Expected a date like 2026-03-01 - at `$.document_date`")
    source_id = (request.source_id or "").strip() or None
    source = source_id and stable_id(source_id)
    with database.writing(user) as records:
        redact = build_redactor(records)
        container = get_or_create_container(records, request.container)
        if source and (first := documents.find(container, "source", source)):
            return Saved(first.id, container.name, first.status, first.source_id, True)
        content = strip_multiline_blocks(redact(content).replace("\r\n", "\n"))
        content = redact(to_printable(content).lstrip("\ufeff"))
        document = DocumentRow(
            id=f"doc_{secrets.token_hex(12)}",
            source=source,
            source_id=source_id and redact(source_id),
            title=request.title and redact(request.title),
            status="queued",
            is_explicit=is_explicit,
            saved_at=now,
            # A date within the last day means now, or the day's earlier facts would outrank these.
            stated_at=stated_at if stated_at < now - times.DAY else now,
        )
        documents.add(container, document, content)
        container.touch(now)
        if len(content) <= _MAX_INLINE_EXTRACTION and not llm.get_model():
            found = extraction.extract_facts(content, document.title, is_explicit=is_explicit)
            finish_document(records, container, document, found)
    return Saved(document.id, container.name, "queued", document.source_id, False)


def finish_document(
    records: Records, container: Container, document: DocumentRow, found: list[Fact]
) -> None:
    """Store a document's facts as memories, index its text, and mark it done.

    The memories are also published to the linked project's knowledge base, if there is one. The
    facts are redacted again, since a model may have written them, or a scrub arrived meanwhile.
    """
    redact = build_redactor(records)
    clean = [fact._replace(text=redact(fact.text)) for fact in found]
    kb_entries.publish(records, container, facts.store_facts(container, document, clean))
    chunks.add(container, document.id, documents.get_content(container, document.id))
    documents.mark_processed(container, document.id, "done", len(found))


def get_or_create_container(records: Records, name: str) -> Container:
    """Return the user's container of this name, creating it if need be.

    Raise 400 if a new name holds a secret: redacted, the assistant would no longer find it.
    """
    if container := memories.get_container(records, name):
        return container
    if build_redactor(records)(name) != name:
        raise _invalid_request("The container's name looks like it holds a secret. Choose another.")
    return memories.create_container(records, name)


def require_memory(records: Records, id: str) -> tuple[Container, MemoryRow]:
    """Return the user's memory with this id and its container.

    Raise 404 if it is missing or deleted.
    """
    if container := memories.find_container_of(records, "memories", id):
        [found] = container.find_memories("id", [id])
        if found.state != "deleted":
            return container, found
    raise HttpError(404, "not_found", "No memory has this id.")


def require_document(records: Records, id: str) -> tuple[Container, DocumentRow]:
    """Return the user's document with this id and its container, or raise 404."""
    container = memories.find_container_of(records, "documents", id)
    if container and (found := documents.find(container, "id", id)):
        return container, found
    raise HttpError(404, "not_found", "No document has this id.")


def _validate_content(request: SaveRequest) -> str:
    """Return the text to save, from `content` or `messages`. Raise 400 if it is empty or too long.

    A request with both, or with a `url`, is refused too.
    """
    messages = request.messages if isinstance(request, Save) else None
    if request.url is not None:
        raise _invalid_request("This service fetches no URL. Send the page's text as `content`.")
    if messages is not None and request.content is not None:
        raise _invalid_request("Send either `content` or `messages`, not both.")
    content = request.content or turns.format_conversation(
        (m.role, m.content) for m in messages or []
    )
    if not to_printable(content).strip():
        raise _invalid_request("There is nothing to save: send some text as `content`.")
    if len(content) > MAX_CONTENT_LENGTH:
        raise _invalid_request(f"A document holds at most {MAX_CONTENT_LENGTH:,} characters.")
    return content


def _invalid_request(message: str) -> HttpError:
    """Return a 400 error with this message."""
    return HttpError(400, "invalid_request", message)
