"""Embeds the stored messages that have no vector yet."""

from typing import Literal

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.locks import Lock
from recalletta.search.embeddings import model, vectors
from recalletta.search.embeddings.model_files import ModelFiles
from recalletta.search.index import Progress
from recalletta.store.database import Store

# How much to do: embed the blocks that changed ("new"), look at every block and keep the right
# vectors ("check"), or make every vector again ("anew").
Extent = Literal["new", "check", "anew"]


def embed_pending(store: Store, source: ModelFiles, extent: Extent, progress: Progress) -> int:
    """Load the model, embed the messages that lack a vector, and return the total count of vectors.

    `extent` is "new" for changed blocks only, "check" to look at every block again, or "anew" to
    remake every vector. Each block is committed on its own. A damaged vector file is deleted and
    made again.
    """
    loaded = model.load(source)
    try:
        return _embed_blocks(store, loaded, extent, progress)
    except vectors.UnusableVectors as error:
        if not error.is_damaged:
            raise
        vectors.delete()
        return _embed_blocks(store, loaded, extent, progress)


def _embed_blocks(
    store: Store, loaded: model.EmbeddingModel, extent: Extent, progress: Progress
) -> int:
    """Wait for the vectors' lock, embed each pending block, and return the total count of vectors.

    All vectors are first deleted if `extent` is "anew" or they are another model's. With "check",
    stale ones are deleted and every block is looked at again. Raise `RecallettaError` if the
    vectors were reset for another model meanwhile.
    """
    fingerprint = loaded.fingerprint
    with (
        vectors.open_vectors(store) as stored,
        Lock(paths.prepare_data_path("vectors.lock")) as lock,
    ):
        if extent == "anew" or stored.embedded_sequence(fingerprint) is None:
            stored.reset(fingerprint)
        elif extent == "check":
            stored.rewind()
        total = stored.backlog(fingerprint)
        while not lock.acquire(0.5):  # the process that holds it is doing the same work
            progress(total - stored.backlog(fingerprint), total)
        done = total - stored.backlog(fingerprint)
        while stored.embed_next_block(fingerprint, loaded.embed_as_bytes):
            done += 1
            progress(done, total)
        if stored.embedded_sequence(fingerprint) is None:
            raise RecallettaError(
                "Another model took over meanwhile, and is embedding your sessions instead.",
                fix="recalletta embeddings info",
            )
        return stored.count()
