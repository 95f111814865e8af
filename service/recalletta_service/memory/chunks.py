"""A document's own text, in pieces that a search can find."""

from recalletta_service.memory import terms, turns
from recalletta_service.storage import documents
from recalletta_service.storage.documents import Chunk
from recalletta_service.storage.memories import Container


def add(container: Container, document: str, content: str) -> None:
    numbered = enumerate(turns.chunks(content), container.last_number("chunks") + 1)
    chunks = [Chunk(number, document, text) for number, text in numbered]
    documents.add_chunks(container, chunks)
    container.chunk_terms.add((chunk.number, terms.of(chunk.text)) for chunk in chunks)


def remove(container: Container, document: str) -> None:
    chunks = documents.take_chunks(container, document)
    container.chunk_terms.remove((chunk.number, terms.of(chunk.text)) for chunk in chunks)
