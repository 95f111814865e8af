"""The index's fields and tokenizers, and how messages become its documents.

A change here needs a new `VERSION` in `index.py`, which rebuilds every index.
"""

from pathlib import Path

import tantivy

from recalletta.search import passages, tokenizer
from recalletta.store import search_queries
from recalletta.store.database import Store


def _build_schema() -> tantivy.Schema:
    """Return the index's schema, in which each document is one passage."""
    builder = tantivy.SchemaBuilder()
    # `said` is the conversation, `typed` the user's prompts alone, `forms` the conversation
    # without stemming, and `tools` the tool traffic.
    builder.add_text_field("said", tokenizer_name="stems")
    builder.add_text_field("typed", tokenizer_name="stems", index_option="freq")
    builder.add_text_field("forms", tokenizer_name="words", index_option="freq")
    builder.add_text_field("tools", tokenizer_name="words", index_option="freq")
    for name in ("project", "agent", "block"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("session", indexed=True, fast=True)
    builder.add_integer_field("first", fast=True)
    builder.add_integer_field("at", fast=True)
    builder.add_boolean_field("is_tool", indexed=True, fast=True)
    builder.add_text_field("mark", stored=True, tokenizer_name="raw", index_option="basic")
    return builder.build()


SCHEMA = _build_schema()
PROGRESS_MARK = "mark"  # the `block` of the one document that records how far the index has got


def open_index(folder: Path | None) -> tantivy.Index:
    """Open or create the index in a folder, or with None in memory."""
    index = tantivy.Index(SCHEMA, str(folder) if folder else None)
    index.config_reader("manual")
    index.register_tokenizer("stems", tokenizer.STEMS)
    index.register_tokenizer("words", tokenizer.WORDS)
    return index


def add_block(
    writer: tantivy.IndexWriter, store: Store, session: int, number: int, project: str, agent: str
) -> int:
    """Replace the passages of a session's block `number` in the index, without committing.

    Return how many characters the block's messages have.
    """
    name = f"{session} {number}"
    block_messages = search_queries.block_messages(store, session, number)
    writer.delete_documents_by_term("block", name)
    for passage in passages.cut_into_passages(block_messages):
        document = tantivy.Document(block=name, project=project, agent=agent)
        document.add_integer("session", session)
        document.add_integer("first", passage.first)
        document.add_integer("at", passage.at)
        document.add_boolean("is_tool", bool(passage.tools))
        for field, texts in (("said", passage.conversation), ("typed", passage.prompts)):
            if texts:
                document.add_text(
                    field,
                    tokenizer.append_camel_case_parts(tokenizer.prepare_text("\n".join(texts))),
                )
        if passage.conversation:
            document.add_text("forms", tokenizer.prepare_text("\n".join(passage.conversation)))
        for text in passage.tools:
            document.add_text("tools", tokenizer.prepare_text(text))
        writer.add_document(document)
    return sum(len(message.text) for message in block_messages)
