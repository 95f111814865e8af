"""The effect of uploaded scrubs and erasures on a user's documents and memories."""

from msgspec.structs import replace

from recalletta import protocol
from recalletta.change_redaction import Redact
from recalletta.model import Project
from recalletta_service.memory import chunks, facts, kb_entries
from recalletta_service.storage import Records, documents, memories
from recalletta_service.storage.memories import Container
from recalletta_service.sync.apply import ApplyResult


def propagate(records: Records, applied: ApplyResult) -> None:
    """Apply a batch's erasures and new scrubs to the documents and memories of all containers."""
    kb_entries.delete_memories_of_entries(records, applied.erased_entries)
    if applied.erased_entries:
        for container in memories.list_containers(records):
            if until := _find_erasure_cutoff(records, container, applied.erased_entries):
                _erase_contents_until(records, container, until)
    if applied.has_scrubbed:
        for container in memories.list_containers(records):
            _redact_container(records, container, applied.redact)


def _find_erasure_cutoff(records: Records, container: Container, erasures: list[str]) -> int:
    """Return the time up to which `forget --all` of the linked project erases a container.

    That time is encoded in an id among `erasures`. Return 0 if none is for this project, or the
    container has no link.
    """
    if not container.project:
        return 0
    linked = records.resolve_project(container.project)
    names = [p.id for p in records.list_changes(Project) if records.resolve_project(p.id) == linked]
    found = (protocol.memories_erased_until(id, name) for id in erasures for name in names)
    return max(filter(None, found), default=0)


def _erase_contents_until(records: Records, container: Container, until: int) -> None:
    """Delete a container's documents and memories that were saved at or before `until`.

    The documents' chunks and later memories go too, and the memories leave the knowledge base.
    """
    old = {d.id for d in documents.list_all(container) if d.saved_at <= until}
    for document in old:
        chunks.remove(container, document)
        documents.delete(container, document)
    to_delete = [m for m in container.list_memories() if m.document in old or m.created_at <= until]
    kb_entries.delete_memories(records, container, to_delete)


def _redact_container(records: Records, container: Container, redact: Redact) -> None:
    """Redact a container's documents and memories again, after a new scrub.

    A memory that was only a part of the scrubbed text is deleted.
    """
    cleaned = _redact_documents(container, redact)
    reworded, lost = [], []
    for memory in container.list_memories():
        before, after = cleaned.get(memory.document, ("", ""))
        if (clean := redact(memory.fact)) != memory.fact:
            reworded.append((memory, clean))
        elif memory.fact in before and memory.fact not in after:  # part of a longer secret
            lost.append(memory)
    facts.replace_texts(container, reworded)
    if lost:
        kb_entries.delete_memories(records, container, lost)


def _redact_documents(container: Container, redact: Redact) -> dict[str, tuple[str, str]]:
    """Redact a container's stored documents, and rebuild the chunks of those that change.

    Return the text of each such extracted document before and after, by id, with whitespace
    collapsed as it is in facts.
    """
    cleaned = {}
    for document in documents.list_all(container):
        content = documents.get_content(container, document.id)
        clean = redact(content)
        redacted_row = replace(
            document,
            title=document.title and redact(document.title),
            source_id=document.source_id and redact(document.source_id),
        )
        if (redacted_row, clean) != (document, content):
            documents.update_text(container, redacted_row, clean)
        if clean != content and document.status == "done":
            chunks.remove(container, document.id)
            chunks.add(container, document.id, clean)
            cleaned[document.id] = " ".join(content.split()), " ".join(clean.split())
    return cleaned
