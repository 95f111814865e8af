"""What search by meaning costs: loading the model, embedding sessions and comparing a query.

.venv/bin/python tests/benchmarks/embeddings.py DATA MODEL_FOLDER [--set coding] [--vectors N]
"""

import argparse
import os
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import bench
import labelled
import psutil
from bench import MIB, report

from recalletta.search.embeddings import model_files, vectors
from recalletta.store import sqlite
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_QUERY = "the login page rejects a correct password"


def pad(held: vectors.Vectors, total: int) -> None:
    """Repeat the vectors under new keys: what a comparison costs depends on their number alone."""
    rows = held.db.execute("SELECT session, block, hash, at, vector FROM vectors").fetchall()
    copies = islice(cycle(rows), max(0, total - len(rows)))
    rekeyed = ((*row[:2], os.urandom(len(row[2])), *row[3:]) for row in copies)
    with sqlite.transaction(held.db):
        held.db.executemany("INSERT INTO vectors VALUES (?, ?, ?, ?, ?)", sorted(rekeyed))
    held.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def measure(store: Store, chosen: model_files.ModelFiles, total: int) -> None:
    began, before = time.perf_counter(), psutil.Process().memory_info().rss
    from recalletta.search.embeddings import backfill, model, similarity  # part of the loading

    loaded = model.load(chosen)
    grown = psutil.Process().memory_info().rss - before
    report("Loading the model", f"{time.perf_counter() - began:.2f} s, {grown / MIB:.0f} MiB")

    began, sessions = time.process_time(), store.value("SELECT count(*) FROM sessions")
    count = backfill.embed_pending(store, chosen, "new", lambda done, total: None)
    seconds = (time.process_time() - began) / sessions
    report("Embedding a session", f"{seconds:.2f} s of CPU, {count / sessions:.0f} vectors")

    with vectors.open_vectors(store) as held:
        pad(held, total)
        runs = []
        for _ in range(5):
            began = time.perf_counter()
            similarity.closest_excerpts(held, loaded, _QUERY, Scope())
            runs.append(time.perf_counter() - began)
        report(f"Comparing with {held.count():,}", f"{median(runs):.2f} s")
    report("Their file", f"{bench.size(vectors.path()) / MIB:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("model", type=Path, metavar="MODEL_FOLDER")
    parser.add_argument("--set", default="coding", help="the sessions to embed")
    parser.add_argument("--vectors", type=int, default=200_000, metavar="N")
    options = parser.parse_args()
    if not (groups := [g for g in labelled.read(options.data) if g.set == options.set]):
        sys.exit(f"{options.data} holds no {options.set}.sessions.jsonl.gz.")
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, GIT_CONFIG_NOSYSTEM="1")
        with labelled.imported(Path(home), groups, []) as (store, _):
            measure(store, model_files.find_model(str(options.model.resolve())), options.vectors)


if __name__ == "__main__":
    main()
