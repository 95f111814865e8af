"""Rebuilding a damaged store, for `doctor --fix`.

1. The damaged files move into `rebuilding/`. While that folder is there, nobody makes a new store.
2. A draft is filled from them and from the backup of the user's privacy choices,
   and takes the store's place.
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

from recalletta import agents, config, paths, times
from recalletta.actions import daemon_control
from recalletta.actions.interaction import ShowProgress
from recalletta.capture import discovery, pauses, refresh_derived
from recalletta.capture.ingest import Ingest
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.locks import Lock
from recalletta.search import embeddings
from recalletta.search.index import Index
from recalletta.store import database, erasure, messages, meta, sharing, sqlite
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.recovery import choices_backup, rebuild, salvage
from recalletta.store.transcript_roots import HOOKED_AGENTS
from recalletta.sync import account, puller

_UNFINISHED_REPORT = meta.Key[object]("rebuild", None)  # set while a rebuild is under way
# The tables whose rows the report counts, each with the noun for one row.
COUNTED_TABLES = {"sessions": "session", "messages": "message", "rules": "rule", "entries": "entry"}
_IRREPLACEABLE_TABLES = {"sessions", "messages", "rules", "entries", "versions"}

Counts = dict[str, int]


class RebuildReport(Struct):
    """What a rebuild recovered from each source, and what it could not."""

    recovered: dict[str, Counts]  # from the `damaged_store`, the `transcripts` and the `service`
    safeguards: bool  # whether all that the user forgot, kept local or paused is known
    partial: list[str]  # the tables that could be read only in part
    damaged: str | None = None  # the folder that keeps the damaged store's files
    warnings: list[str] = []


def is_needed() -> bool:
    """Return whether the store is damaged or half rebuilt. Raise any other error of the store."""
    return _check_store() != "sound"


def is_unfinished(store: Store) -> bool:
    """Return whether this store has replaced a damaged one, and has not been refilled yet."""
    return bool(_UNFINISHED_REPORT.get(store))


def _check_store() -> Literal["sound", "damaged", "replaced"]:
    """Check the store thoroughly. "replaced" means that a rebuild has made it but not refilled it
    yet.

    An SQLite error that is no sign of damage is raised.
    """
    try:
        with closing(Store()) as store:
            database.check_integrity(store, thoroughly=True)
            return "replaced" if is_unfinished(store) else "sound"
    except sqlite3.Error as error:
        if not sqlite.is_damage(error):
            raise
        return "damaged"


def run(settings: Config, show_progress: ShowProgress) -> RebuildReport | None:
    """Rebuild the store or resume its rebuild, and return the report, or None if the store is
    sound.

    The new store is filled from what is readable of the old one, then from transcripts and the
    service. The damaged files are kept in `damaged-TIME/`. Raise if another rebuild is running. The
    caller must have stopped the daemon. A daemon that a hook starts meanwhile does no harm.
    """
    with Lock(paths.prepare_data_path("rebuild.lock")) as lock:
        if not lock.acquire():
            raise RecallettaError(
                "Another `doctor --fix` is rebuilding the store.", fix="wait for it to finish"
            )
        folder = Path(paths.prepare_data_path(database.REBUILD_FOLDER))
        if (state := _check_store()) == "sound":  # only the stopped daemon's connection saw damage
            return None
        if state == "damaged":
            with show_progress("Salvaging"):
                _replace_with_salvage(settings, folder)
        if folder.exists():
            _archive_folder(folder)
        with Store() as store:
            return _refill(store, show_progress)


def _replace_with_salvage(settings: Config, folder: Path) -> None:
    """Move the damaged store into `folder`, and replace it with one that holds what is readable.

    The new store is marked as not refilled yet, and the embedding vectors are deleted. If the
    privacy choices were recovered, sync starts over. Otherwise the user is logged out, and old
    transcripts are blocked.
    """
    path = database.database_path()
    damaged = folder / path.name
    draft = folder / "draft.db"
    if path.exists() and damaged.exists():  # its replacement is damaged as well
        _archive_folder(folder)
    folder.mkdir(mode=0o700, exist_ok=True)
    for suffix in ("", "-wal", "-shm"):
        if os.path.exists(f"{path}{suffix}"):
            os.replace(f"{path}{suffix}", f"{damaged}{suffix}")
        Path(f"{draft}{suffix}").unlink(missing_ok=True)
    with closing(Store(path=draft)) as store:
        rebuild.make_writes_durable(store)
        found = salvage.salvage_into(store, damaged, choices_backup.load(path.parent))
        with store.transaction():
            if not found.has_choices:
                _lock_down_privacy(store, settings, found.partial)
            elif login := account.get_current(store):
                account.restart_sync(store, login)
            partial = sorted(found.partial & _IRREPLACEABLE_TABLES)
            report = RebuildReport(
                {"damaged_store": _count_rows(store)}, found.has_choices, partial
            )
            _UNFINISHED_REPORT.set(store, report)
    for vectors in path.parent.glob(
        f"{embeddings.FILE}*"
    ):  # they refer to the old store's row keys
        vectors.unlink(missing_ok=True)
    os.replace(draft, path)


def _lock_down_privacy(store: Store, settings: Config, partial: set[str]) -> None:
    """Log out, erase teammates' shares and block old transcripts, since privacy choices were lost.

    Nothing is then uploaded or reread until the user asks. If the table that records a pause is
    among the partly read tables (`partial`), capture is paused too.
    """
    account.unset(store)
    sharing.purge_all(store)
    # Count those erasures as purged, since a purge would also delete the damaged store's files.
    erasure.PURGED.set(store, erasure.count_all(store))
    pauses.pause_the_past(store)
    if "meta" in partial and policy.paused_until(store) is None:
        pauses.pause_until(store, settings, times.MAX_TIME)


def _archive_folder(folder: Path) -> None:
    """Rename the rebuild's folder to `damaged-TIME`, or delete it if it is empty."""
    if not any(folder.iterdir()):
        folder.rmdir()
        return
    name = f"{database.DAMAGED_FOLDER_PREFIX}{times.to_local(times.now()):%Y%m%d-%H%M%S-%f}"
    os.rename(folder, folder.with_name(name))


def _count_rows(store: Store, baseline: Counts | None = None) -> Counts:
    """Return the numbers of sessions, messages, rules and entries, each minus its `baseline`."""
    counts = rebuild.count_rows(store, COUNTED_TABLES)
    return {table: max(0, n - (baseline or {}).get(table, 0)) for table, n in counts.items()}


def _refill(store: Store, show_progress: ShowProgress) -> RebuildReport:
    """Fill the new store from transcripts and the service, index it, and mark the rebuild finished.

    Transcripts are skipped if the privacy choices were lost. Return the final report, in which a
    failed pull is a warning.
    """
    report = msgspec.convert(_UNFINISHED_REPORT.get(store), RebuildReport)
    with show_progress("Reading") as progress:
        ingest = Ingest(store)  # not as an import: history that was never imported stays unread
        transcripts = [*_list_transcripts(store)] if report.safeguards else []
        for done, (name, path) in enumerate(transcripts, 1):
            ingest.read(agents.AGENTS[name], path)
            progress(done, len(transcripts))
    report.recovered["transcripts"] = _count_rows(store, report.recovered["damaged_store"])
    for session in rebuild.list_session_keys(store):
        messages.rebuild_derived(store, session)
    if account.get_current(store):
        before = _count_rows(store)
        with show_progress("Pulling"):
            error = puller.pull(store).error
        report.recovered["service"] = _count_rows(store, before)
        if error:
            report.warnings.append(f"{error} `recalletta sync` gets the rest from the service.")
    with show_progress("Indexing") as progress:
        refresh_derived.refresh(
            store, config.load(), Index(), refresh_derived.INDEX_WAIT_SECONDS, progress
        )
    if report.safeguards and ingest.policy.paused:
        report.warnings.append("Capture is paused, so transcripts are read once it no longer is.")
    report.damaged = max(map(str, database.damaged_folders()), default=None)
    _UNFINISHED_REPORT.set(store, None)
    return report


def _list_transcripts(store: Store) -> Iterator[tuple[str, str]]:
    """Yield the agent's name and the path of each transcript to read again.

    Those that were read before come first, in that order, then those that the monitor would read
    now.
    """
    for name, path in rebuild.list_transcripts_to_reread(store):
        if name in agents.AGENTS:
            yield name, path
    for name in {
        *daemon_control.list_watched_agents(store),
        *(HOOKED_AGENTS.get(store) or []),
    } & agents.AGENTS.keys():
        roots = discovery.list_saved_roots(store, agents.AGENTS[name])
        for found in discovery.find_changed(store, agents.AGENTS[name], roots, importing=False):
            yield name, found.path
