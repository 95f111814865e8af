"""Rebuilding a damaged store, for `doctor --fix`.

1. The damaged files move into `rebuilding/`. While that folder is there, nobody makes a new store.
2. A draft is filled from them and from the safeguards, and takes the store's place.
3. The folder becomes `damaged-TIME/`. Transcripts and the service fill in what is missing.

Each step finds its work on disk, so a rebuild that is killed goes on when it is run again.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from recalletta import agents, paths, times
from recalletta import config as settings
from recalletta.capture import discovery, pauses, refresh_derived
from recalletta.capture.importer import Bars
from recalletta.capture.ingest import Ingest
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.locks import Lock
from recalletta.search import embeddings
from recalletta.search.index import Index
from recalletta.store import database, erasure, messages, sharing, sqlite
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.recovery import choices_backup as safeguards
from recalletta.store.recovery import salvage
from recalletta.store.transcript_roots import HOOKED_AGENTS
from recalletta.sync import account, puller
from recalletta.text import plural

UNFINISHED = "rebuild"  # in `meta`, the report so far
_COUNTED = {"sessions": "session", "messages": "message", "rules": "rule", "entries": "entry"}
_IRREPLACEABLE = {"sessions", "messages", "rules", "entries", "versions"}

Counts = dict[str, int]


class Report(Struct):
    recovered: dict[str, Counts]  # from the `damaged_store`, the `transcripts` and the `service`
    safeguards: bool  # whether all that the user forgot, kept local or paused is known
    partial: list[str]  # what the damaged store gave only in part
    damaged: str | None = None  # the folder that has its files
    warnings: list[str] = []


def is_due() -> bool:
    """Whether the store is damaged, or half rebuilt. Any other fault of it is raised."""
    return _state() != "sound"


def _state() -> Literal["sound", "damaged", "replaced"]:
    try:
        with closing(Store()) as store:
            database.check(store, thoroughly=True)
            return "replaced" if store.get(UNFINISHED) else "sound"
    except sqlite3.Error as error:
        if not sqlite.is_damage(error):
            raise
        return "damaged"


def run(config: Config, bars: Bars) -> Report | None:
    """The caller has stopped the daemon. One that a hook starts meanwhile does no harm."""
    with Lock(paths.in_data("rebuild.lock")) as lock:
        if not lock.acquire():
            raise RecallettaError(
                "Another `doctor --fix` is rebuilding the store.", fix="wait for it to finish"
            )
        work = Path(paths.in_data(database.REBUILDING))
        if (state := _state()) == "sound":  # it was the daemon's view of it that was damaged
            return None
        if state == "damaged":
            with bars("Salvaging"):
                _replace(config, work)
        if work.exists():
            _shelve(work)
        with Store() as store:
            return _refill(store, bars)


def _replace(config: Config, work: Path) -> None:
    path = database.database_path()
    damaged, draft = work / path.name, work / "draft.db"
    if path.exists() and damaged.exists():  # its replacement is damaged as well
        _shelve(work)
    work.mkdir(mode=0o700, exist_ok=True)
    for suffix in ("", "-wal", "-shm"):
        if os.path.exists(f"{path}{suffix}"):
            os.replace(f"{path}{suffix}", f"{damaged}{suffix}")
        Path(f"{draft}{suffix}").unlink(missing_ok=True)
    with closing(Store(path=draft)) as store:
        store.run("PRAGMA journal_mode = DELETE")  # one file, and on disk before it is renamed
        store.run("PRAGMA synchronous = FULL")
        found = salvage.fill(store, damaged, safeguards.load(path.parent))
        with store.transaction():
            if not found.has_safeguards:
                _take_the_safe_side(store, config, found.partial)
            elif known := account.current(store):
                account.start_over(store, known)
            partial = sorted(found.partial & _IRREPLACEABLE)
            report = Report({"damaged_store": _counts(store)}, found.has_safeguards, partial)
            store.set(UNFINISHED, report)
    for vectors in path.parent.glob(f"{embeddings.FILE}*"):  # they go by the old store's numbers
        vectors.unlink(missing_ok=True)
    os.replace(draft, path)


def _take_the_safe_side(store: Store, config: Config, partial: set[str]) -> None:
    """Nothing goes to the service, and nothing old is read, until the user asks for it."""
    store.set("service", None)
    sharing.purge_all(store)
    store.set("purged", erasure.total(store))  # that must not cost the user the damaged files
    pauses.doubt_the_past(store)
    if "meta" in partial and policy.paused_until(store) is None:
        pauses.pause(store, config, times.LATEST)


def _shelve(work: Path) -> None:
    if not any(work.iterdir()):
        return work.rmdir()
    name = f"{database.DAMAGED}{times.local(times.now()):%Y%m%d-%H%M%S-%f}"
    return os.rename(work, work.with_name(name))


def _counts(store: Store, less: Counts | None = None) -> Counts:
    counts = {table: store.value(f"SELECT count(*) FROM {table}") for table in _COUNTED}
    return {table: max(0, n - (less or {}).get(table, 0)) for table, n in counts.items()}


def _refill(store: Store, bars: Bars) -> Report:
    report = msgspec.convert(store.get(UNFINISHED), Report)
    with bars("Reading") as progress:
        ingest = Ingest(store)  # not as an import: what was left for one stays left
        known = [*_transcripts(store)] if report.safeguards else []
        for done, (name, path) in enumerate(known, 1):
            ingest.read(agents.AGENTS[name], path)
            progress(done, len(known))
    report.recovered["transcripts"] = _counts(store, report.recovered["damaged_store"])
    for session in store.column("SELECT pk FROM sessions"):
        messages.derive_again(store, session)
    if account.current(store):
        before = _counts(store)
        with bars("Pulling"):
            error = puller.pull(store).error
        report.recovered["service"] = _counts(store, before)
        if error:
            report.warnings.append(f"{error} `recalletta sync` gets the rest from the service.")
    with bars("Indexing") as progress:
        refresh_derived.settle(store, settings.load(), Index(), refresh_derived.PATIENCE, progress)
    if report.safeguards and ingest.policy.paused:
        report.warnings.append("Capture is paused, so transcripts are read once it no longer is.")
    report.damaged = max(map(str, database.damaged_folders()), default=None)
    store.set(UNFINISHED, None)
    return report


def _transcripts(store: Store) -> Iterator[tuple[str, str]]:
    """Those that were read before, in that order, then those that the monitor would read now."""
    for name, path in store.rows("SELECT agent, path FROM sources WHERE size < 0 ORDER BY pk"):
        if name in agents.AGENTS:
            yield name, os.fsdecode(path)
    for name in {
        *store.get("watched", []),
        *(HOOKED_AGENTS.get(store) or []),
    } & agents.AGENTS.keys():
        roots = discovery.saved_roots(store, agents.AGENTS[name])
        for found in discovery.changed(store, agents.AGENTS[name], roots, importing=False):
            yield name, found.path


def words(report: Report) -> Iterator[str]:
    yield "Rebuilt the store."
    for source, counts in report.recovered.items():
        found = [plural(n, _COUNTED[name], name) for name, n in counts.items() if n]
        yield f"  From the {source.replace('_', ' ')}: {', '.join(found) or 'nothing'}."
    if report.partial:
        yield (
            f"  Not all {', '.join(report.partial)} could be read from the damaged store. "
            "What was only there is lost."
        )
    if report.safeguards:
        yield "  What you forgot, excluded, paused or kept local stays so."
    else:
        yield (
            "  What you forgot, paused or kept local could not be recovered, so no transcript was "
            "read and you are logged out. Mark local-only projects again before you log in."
        )
    yield from (f"  {warning}" for warning in report.warnings)
