"""Bringing the vectors up to date with the store."""

from typing import Literal

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.locks import Lock
from recalletta.search.embeddings import model, vectors
from recalletta.search.embeddings.model_files import Source
from recalletta.search.index import Progress
from recalletta.store.database import Store

Extent = Literal["new", "check", "anew"]  # what has changed; every block; every vector


def fill(store: Store, source: Source, extent: Extent, progress: Progress) -> int:
    """Embed what lacks a vector, and return how many vectors there are. Each block commits."""
    loaded = model.load(source)
    try:
        return _fill(store, loaded, extent, progress)
    except vectors.UnusableVectors as error:
        if not error.is_damaged:
            raise
        vectors.delete()
        return _fill(store, loaded, extent, progress)


def _fill(store: Store, loaded: model.Model, extent: Extent, progress: Progress) -> int:
    tag = loaded.fingerprint
    with vectors.opened(store) as held, Lock(paths.in_data("vectors.lock")) as lock:
        if extent == "anew" or held.reached(tag) is None:
            held.reset(tag)
        elif extent == "check":
            held.rewind()
        total = held.backlog(tag)
        while not lock.acquire(0.5):  # its holder does our work too
            progress(total - held.backlog(tag), total)
        done = total - held.backlog(tag)
        while held.advance(tag, loaded.packed):
            progress(done := done + 1, total)
        if held.reached(tag) is None:
            raise RecallettaError(
                "Another model took over meanwhile, and is embedding your sessions instead.",
                fix="recalletta embeddings info",
            )
        return held.count()
