"""Importing history, with all that is derived from it: at once, or partly in the background."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from recalletta import agents, config, paths
from recalletta.actions import rule_proposals
from recalletta.capture import (
    discovery,
    import_order,
    import_workers,
    importer,
    pauses,
    previews,
    refresh_derived,
)
from recalletta.capture.discovery import Job
from recalletta.capture.import_workers import ImportWorkers
from recalletta.capture.importer import ImportSummary
from recalletta.history import setback_scan
from recalletta.locks import Lock
from recalletta.search.index import Index, Progress
from recalletta.store import background_import, redaction
from recalletta.store.background_import import PENDING, Pending
from recalletta.store.database import Store, describe_error
from recalletta.store.projects import inheritance
from recalletta.text import to_storable

_LARGE_BYTES = 96 * 2**20  # a smaller history takes a few seconds, and `init` reads all of it
_FIRST_PART_SECONDS = 3.0
_REPORT_SECONDS = 2.0  # between updates of the index and the progress, in the background
_NICENESS = 5

Bars = Callable[[str], AbstractContextManager[Progress]]  # shows the progress of a named stage


def import_history(
    named: Sequence[Path], bars: Bars, project: Path | None = None, first: Path | None = None
) -> ImportSummary:
    """Import and index the named paths, or with none every agent's own folders. Return the counts.

    With `project`, only sessions that began in that folder or its worktrees are read. With neither,
    a pause of the whole past is lifted first. With `first`, a large history is read for a few
    seconds, beginning with that project, and the rest is left to the daemon. Rules are proposed
    once all is in, and new redaction patterns are applied to stored text. `bars` shows progress.
    Raise `RecallettaError` if capture is paused or a named path is unusable.
    """
    config.load()  # report broken settings before the slow search for files
    summary = ImportSummary()
    is_whole = not (named or project)
    with Store() as store:
        inheritance.refresh(store)
        _redact_stored_text(store)  # later it would also go over all that is about to be read
        if is_whole:
            pauses.unpause_the_past(store)
        jobs = _keep_in_project(importer.list_jobs(store, named), project)
        with ImportWorkers(jobs) as workers:
            if first and sum(size for _, _, size in jobs) >= _LARGE_BYTES:
                _read_first_part(store, jobs, first, summary, bars, workers)
            else:
                _read(store, jobs, summary, bars, workers)
            if not (named or summary.remaining):
                jobs = _keep_in_project(importer.list_project_jobs(store, "."), project)
                if jobs:
                    _read(store, jobs, summary, bars, workers)
            _derive(store, summary, bars, workers)
        if is_whole and not summary.remaining and PENDING.get(store):
            PENDING.delete(store)
    return summary


def _redact_stored_text(store: Store) -> None:
    """Apply any new redaction pattern or forgotten string to what is stored."""
    redaction.redact_stored_text(store, redaction.load(store, config.load()))


def _keep_in_project(jobs: list[Job], project: Path | None) -> list[Job]:
    """Return the transcripts whose sessions began in a project, or with None all the jobs."""
    if not project:
        return jobs
    return [
        (agent, path, size)
        for agent, path, size in jobs
        if agent and import_order.is_in_project(project, previews.read_opening(agent, path).folder)
    ]


def _read(
    store: Store,
    jobs: list[Job],
    summary: ImportSummary,
    bars: Bars,
    workers: ImportWorkers,
    should_continue: Callable[[], bool] = lambda: True,
) -> None:
    """Store the jobs while `should_continue` says so, showing a progress bar."""
    total = sum(size for _, _, size in jobs)
    with bars("Reading") as progress:
        importer.run_jobs(
            store, jobs, summary, lambda done: progress(done, total), workers, should_continue
        )


def _read_first_part(
    store: Store,
    jobs: list[Job],
    project: Path,
    summary: ImportSummary,
    bars: Bars,
    workers: ImportWorkers,
) -> None:
    """Store the nearest and newest transcripts for a few seconds, and record what is left."""
    jobs = import_order.sort_nearest_first(jobs, project, workers.pool)
    deadline = time.monotonic() + _FIRST_PART_SECONDS
    _read(store, jobs, summary, bars, workers, lambda: time.monotonic() < deadline)
    summary.remaining = len(jobs) - summary.files
    if summary.remaining:
        roots = {
            name: [*map(to_storable, discovery.list_current_roots(agent))]
            for name, agent in agents.AGENTS.items()
        }
        folder = to_storable(str(project))
        PENDING.set(
            store, Pending(folder=folder, roots=roots, total=len(jobs), left=summary.remaining)
        )


def _derive(store: Store, summary: ImportSummary, bars: Bars, workers: ImportWorkers) -> None:
    """Index what was stored and scan it for setbacks. Unless history remains, propose rules too."""
    _redact_stored_text(store)  # an export may have brought forgotten strings
    with bars("Indexing") as progress:
        workers.start(import_workers.update_index)
        workers.start(_scan_setbacks)
        if summary.knowledge:
            from recalletta.rules import conflicts

            conflicts.reconcile_pulled(store)
        if not summary.remaining:
            summary.proposed, summary.candidates = rule_proposals.propose_rules()
        workers.wait()
        refresh_derived.refresh(
            store, config.load(), Index(), refresh_derived.INDEX_WAIT_SECONDS, progress
        )
        setback_scan.update(store)


def _scan_setbacks() -> None:
    """Scan what was stored for setbacks, in a worker."""
    with Store() as store:
        setback_scan.update(store)


def finish_in_background() -> str:
    """Import the history that `init` has left. Return why that failed, or "" if it did not.

    This runs in a process of the daemon's, on one core and at a low priority.
    """
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    try:
        with Lock(paths.prepare_data_path(background_import.LOCK_FILE)) as lock, Store() as store:
            if lock.acquire(_REPORT_SECONDS) and (pending := PENDING.get(store)):
                _import_pending(store, pending)
    except Exception as error:
        return describe_error(error)
    return ""


def _import_pending(store: Store, pending: Pending) -> None:
    """Store the unread history, nearest and newest first, keeping the index and progress current.

    Stop early if the record of it goes, as when `recalletta import` has done the work, or after
    `forget`.
    """
    index, summary = Index(), ImportSummary()
    jobs = importer.list_jobs(store, [], pending["roots"])
    jobs = import_order.sort_nearest_first(jobs, Path(pending["folder"]), None)
    report_at = 0.0

    def report() -> bool:
        """Update the index and the progress if that is due. Return whether to go on."""
        nonlocal report_at
        if time.monotonic() < report_at:
            return bool(PENDING.get(store))
        index.update(store)
        setback_scan.update(store)
        report_at = time.monotonic() + _REPORT_SECONDS
        return background_import.record_progress(store, len(jobs) - summary.files)

    importer.run_jobs(store, jobs, summary, lambda _: None, should_continue=report)
    if background_import.record_progress(store, 0):
        in_projects = importer.list_project_jobs(store, pending["folder"])
        importer.run_jobs(store, in_projects, summary, lambda _: None)
        _derive(store, summary, lambda _: nullcontext(lambda *_: None), ImportWorkers())
        PENDING.delete(store)
