"""Taking in a document, reading it for facts, and deleting either."""

import secrets
from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalletta import times
from recalletta.model import stable_id
from recalletta.text import printable, without_whole_blocks
from recalletta_service.http.requests import Refusal
from recalletta_service.memory import chunks, extraction, facts, kb_entries, provider, turns
from recalletta_service.memory.model import Fact, InContainer
from recalletta_service.model import User
from recalletta_service.storage import Database, Records, documents, memories
from recalletta_service.storage.documents import Document
from recalletta_service.storage.memories import Container, Memory
from recalletta_service.sync.apply import redactor

LONGEST_CONTENT = 1_000_000
_READ_AT_ONCE = 20_000  # characters; with no model, so little is not worth a place in the queue


class Note(InContainer, kw_only=True):
    content: Annotated[str, Meta(max_length=LONGEST_CONTENT, description="Its text.")] | None = None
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


class Said(Struct):
    role: str
    content: str


class Save(Note, kw_only=True):
    messages: list[Said] | None = None


class Saved(Struct, rename="camel"):
    id: str
    container: str
    status: Literal["queued", "done", "failed"]
    source_id: str | None
    duplicate: bool


def save(database: Database, user: User, asked: Note, *, is_explicit: bool = False) -> Saved:
    """One user's writes take turns, so of two saves with one `source_id` the second sees the first."""
    content, now = _content(asked), times.now()
    stated_at = times.from_iso(asked.document_date) if asked.document_date else now
    if stated_at is None:
        raise _invalid("Expected a date like 2026-03-01 - at `$.document_date`")
    source_id = (asked.source_id or "").strip() or None
    source = source_id and stable_id(source_id)
    with database.writing(user) as records:
        redact = redactor(records)
        container = opened(records, asked.container)
        if source and (first := documents.find(container, "source", source)):
            return Saved(first.id, container.name, first.status, first.source_id, True)
        content = without_whole_blocks(redact(content).replace("\r\n", "\n"))
        content = redact(printable(content).lstrip("\ufeff"))
        document = Document(
            id=f"doc_{secrets.token_hex(12)}",
            source=source,
            source_id=source_id and redact(source_id),
            title=asked.title and redact(asked.title),
            status="queued",
            is_explicit=is_explicit,
            saved_at=now,
            stated_at=stated_at if stated_at < now - times.DAY else now,  # today may be a date
        )
        documents.add(container, document, content)
        container.touch(now)
        if len(content) <= _READ_AT_ONCE and not provider.configured():
            found = extraction.facts_in(content, document.title, is_explicit=is_explicit)
            finish(records, container, document, found)
    return Saved(document.id, container.name, "queued", document.source_id, False)


def finish(records: Records, container: Container, document: Document, found: list[Fact]) -> None:
    """The facts are redacted anew, since a model wrote them or a scrub has come meanwhile."""
    redact = redactor(records)
    clean = [fact._replace(text=redact(fact.text)) for fact in found]
    kb_entries.publish(records, container, facts.learn(container, document, clean))
    chunks.add(container, document.id, documents.content(container, document.id))
    documents.finish(container, document.id, "done", len(found))


def opened(records: Records, name: str) -> Container:
    """A name cannot be redacted, since its assistant would no longer find it."""
    if container := memories.named(records, name):
        return container
    if redactor(records)(name) != name:
        raise _invalid("The container's name looks like it holds a secret. Choose another.")
    return memories.create(records, name)


def memory(records: Records, id: str) -> tuple[Container, Memory]:
    if container := memories.holding(records, "memories", id):
        [found] = container.having("id", [id])
        if found.state != "deleted":
            return container, found
    raise Refusal(404, "not_found", "No memory has this id.")


def document(records: Records, id: str) -> tuple[Container, Document]:
    container = memories.holding(records, "documents", id)
    if container and (found := documents.find(container, "id", id)):
        return container, found
    raise Refusal(404, "not_found", "No document has this id.")


def _content(asked: Note) -> str:
    messages = asked.messages if isinstance(asked, Save) else None
    if asked.url is not None:
        raise _invalid("This service fetches no URL. Send the page's text as `content`.")
    if messages is not None and asked.content is not None:
        raise _invalid("Send either `content` or `messages`, not both.")
    content = asked.content or turns.transcript((m.role, m.content) for m in messages or [])
    if not printable(content).strip():
        raise _invalid("There is nothing to save: send some text as `content`.")
    if len(content) > LONGEST_CONTENT:
        raise _invalid(f"A document holds at most {LONGEST_CONTENT:,} characters.")
    return content


def _invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_request", message)
