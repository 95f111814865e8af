#!/usr/bin/env python3
"""Import a generated history: what it costs, and whether every session can then be found.

    .venv/bin/python tests/benchmarks/capture.py [--history DIR]

The targets are those for the default history, 1,000 sessions with seed 1.
"""

from pathlib import Path

import bench
from bench import MIB, report

from recalletta import paths
from recalletta.search import engine
from recalletta.search.index import Index
from recalletta.store.database import Store
from recalletta.store.sessions import Scope


def found_first(history: bench.History, field: str) -> int:
    """How many sessions are the best hit for the word that they alone hold."""
    index, found = Index(), 0
    with Store() as store:
        for session in history.sessions:
            hits = engine.search(store, index, session[field], Scope(), 10)
            found += bool(hits) and hits[0].session.session_id == session["session_id"]
    return found


def main() -> None:
    with bench.scratch(bench.parser(__doc__, sessions=1000).parse_args()) as history:
        total = len(history.sessions)
        report("Transcripts", f"{history.bytes / MIB:.1f} MiB, {total} sessions")

        cost = bench.measure("recalletta", "import")
        report("Import time", f"{cost.seconds:.1f} s")
        report("Import CPU", f"{cost.cpu_seconds:.1f} s")
        report("Import peak memory", f"{cost.peak_bytes / MIB:.0f} MiB", "under 200 MiB")

        data = Path(paths.data_dir())
        report("Store", f"{bench.size(*data.glob('store.db*')) / MIB:.1f} MiB")
        report("Index", f"{bench.size(data / 'index') / MIB:.1f} MiB")
        report("All data / transcripts", f"{bench.size(data) / history.bytes:.2f}", "under 0.5")

        for field in ("word", "tool_word"):
            report(f"Found first by {field}", f"{found_first(history, field)} of {total}", "all")


if __name__ == "__main__":
    main()
