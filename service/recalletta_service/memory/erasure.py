"""What a user's uploaded scrubs and erasures do to the documents and memories that are stored."""

from msgspec.structs import replace

from recalletta.merging import Redact
from recalletta_service.applying import Applied
from recalletta_service.memory import chunks, facts, publishing
from recalletta_service.storage import Records, documents, memories
from recalletta_service.storage.memories import Container


def follow(records: Records, applied: Applied) -> None:
    publishing.follow_erasures(records, applied.erased_entries)
    for container in memories.containers(records) if applied.has_scrubbed else []:
        _redact_again(records, container, applied.redact)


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
        publishing.delete(records, container, lost)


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
