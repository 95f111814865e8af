"""A document's own text, stored and indexed in chunks so that a search can find it."""

from recalletta_service.memory import terms, turns
from recalletta_service.storage import documents
from recalletta_service.storage.documents import ChunkRow
from recalletta_service.storage.memories import Container


def add(container: Container, document: str, content: str) -> None:
    """Split a document's text into chunks, then store and index them."""
    numbered = enumerate(turns.split_chunks(content), container.last_number("chunks") + 1)
    chunks = [ChunkRow(number, document, text) for number, text in numbered]
    documents.add_chunks(container, chunks)
    container.chunk_terms.add((chunk.number, terms.extract(chunk.text)) for chunk in chunks)


def remove(container: Container, document: str) -> None:
    """Delete a document's chunks and their index terms."""
    chunks = documents.delete_chunks(container, document)
    container.chunk_terms.remove((chunk.number, terms.extract(chunk.text)) for chunk in chunks)
