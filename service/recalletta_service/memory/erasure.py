"""What a user's uploaded scrubs and erasures do to the documents and memories that are stored."""

from msgspec.structs import replace

from recalletta import protocol
from recalletta.merge import Redact
from recalletta.model import Project
from recalletta_service.memory import chunks, facts, kb_entries
from recalletta_service.storage import Records, documents, memories
from recalletta_service.storage.memories import Container
from recalletta_service.sync.apply import Applied


def follow(records: Records, applied: Applied) -> None:
    kb_entries.follow_erasures(records, applied.erased_entries)
    for container in memories.containers(records) if applied.erased_entries else []:
        if until := _erased_until(records, container, applied.erased_entries):
            _empty(records, container, until)
    for container in memories.containers(records) if applied.has_scrubbed else []:
        _redact_again(records, container, applied.redact)


def _erased_until(records: Records, container: Container, erasures: list[str]) -> int:
    """Up to when `forget --all` of the container's project erases its contents, or else 0."""
    if not container.project:
        return 0
    linked = records.survivor(container.project)
    names = [p.id for p in records.every(Project) if records.survivor(p.id) == linked]
    found = (protocol.memories_erased_until(id, name) for id in erasures for name in names)
    return max(filter(None, found), default=0)


def _empty(records: Records, container: Container, until: int) -> None:
    old = {d.id for d in documents.everything(container) if d.saved_at <= until}
    for document in old:
        chunks.remove(container, document)
        documents.delete(container, document)
    doomed = [m for m in container.everything() if m.document in old or m.created_at <= until]
    kb_entries.delete(records, container, doomed)


def _redact_again(records: Records, container: Container, redact: Redact) -> None:
    cleaned = _clean_documents(container, redact)
    reworded, lost = [], []
    for memory in container.everything():
        before, after = cleaned.get(memory.document, ("", ""))
        if (clean := redact(memory.fact)) != memory.fact:
            reworded.append((memory, clean))
        elif memory.fact in before and memory.fact not in after:  # part of a longer secret
            lost.append(memory)
    facts.reword(container, reworded)
    if lost:
        kb_entries.delete(records, container, lost)


def _clean_documents(container: Container, redact: Redact) -> dict[str, tuple[str, str]]:
    """Returns each changed text before and after, spaced as its facts are."""
    cleaned = {}
    for document in documents.everything(container):
        content = documents.content(container, document.id)
        clean = redact(content)
        labelled = replace(
            document,
            title=document.title and redact(document.title),
            source_id=document.source_id and redact(document.source_id),
        )
        if (labelled, clean) != (document, content):
            documents.rewrite(container, labelled, clean)
        if clean != content and document.status == "done":
            chunks.remove(container, document.id)
            chunks.add(container, document.id, clean)
            cleaned[document.id] = " ".join(content.split()), " ".join(clean.split())
    return cleaned
