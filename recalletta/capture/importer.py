"""The work of `recalletta import`: reads the agents' own folders, or named files and folders."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import agents, config, files, git, mounts
from recalletta.agents import records
from recalletta.agents.base import Agent
from recalletta.capture import discovery, export_file, pauses, refresh_derived
from recalletta.capture.ingest import Ingest
from recalletta.capture.previews import read_first_folder
from recalletta.errors import ImportPaused, RecallettaError
from recalletta.model import Json
from recalletta.search.index import Index, Progress
from recalletta.store import redaction, transcript_offsets
from recalletta.store.database import Store
from recalletta.store.projects import inheritance
from recalletta.text import plural, to_storable

_SUFFIXES = (".jsonl", ".json", ".jsonl.zst")
_ASSUMED_SESSION_BYTES = 2**17  # the size assumed, for the progress bar, of a session in a database

Job = tuple[Agent | None, str, int]  # a file's agent (None for an export), path and size
Bars = Callable[[str], AbstractContextManager[Progress]]  # shows the progress of a named stage


@dataclass
class ImportSummary:
    """The counts and problems of one import."""

    files: int = 0
    messages: int = 0
    knowledge: int = 0
    withheld: int = 0  # skipped files; the fields are the keys of `import --json`
    failed: int = 0
    proposed: int = 0  # new candidate rules
    candidates: int = 0  # all that wait for the user
    sessions: set[str] = field(default_factory=set)
    problems: list[Json] = field(default_factory=list)

    def add_problem(self, path: str, problem: str | None) -> None:
        """Record a file's problem, if it has one."""
        if problem:
            self.problems.append({"path": to_storable(path), "problem": problem})


def import_history(named: Sequence[Path], bars: Bars, project: Path | None = None) -> ImportSummary:
    """Import and index the named paths, or with none every agent's own folders. Return the counts.

    With `project`, only sessions that began in that folder or its worktrees are read. With neither,
    a pause of the whole past is lifted first. New redaction patterns are also applied to stored
    text. `bars` shows progress. Raise `RecallettaError` if capture is paused or a named path is
    unusable.
    """
    config.load()  # report broken settings before the slow search for files
    summary = ImportSummary()

    def read(store: Store, jobs: list[Job]) -> None:
        """Read the jobs that belong to the project, showing a progress bar."""
        if project:
            jobs = [job for job in jobs if _began_in(project, job)]
        total = sum(size for _, _, size in jobs)
        with bars("Reading") as progress:
            run_jobs(store, jobs, summary, lambda done: progress(done, total))

    with Store() as store:
        inheritance.refresh(store)
        # Redact now: later it would also go over everything that is about to be read.
        redaction.redact_stored_text(store, redaction.load(store, config.load()))
        if not (named or project):
            pauses.unpause_the_past(store)
        read(store, list_jobs(store, named))
        if not named and (jobs := list_project_jobs(store, ".")):
            read(store, jobs)
        with bars("Indexing") as progress:
            refresh_derived.refresh(
                store, config.load(), Index(), refresh_derived.INDEX_WAIT_SECONDS, progress
            )
    return summary


def _began_in(project: Path, job: Job) -> bool:
    """Return whether a job is a transcript whose session began in the project or its worktrees."""
    agent, path, _ = job
    folder = read_first_folder(agent, path) if agent else ""
    if not os.path.isabs(folder):
        return False
    roots = git.equivalent_folders(files.canonical(project))
    places = git.equivalent_folders(files.canonical(folder))
    return any(files.is_within(place, root) for place in places for root in roots)


def list_jobs(store: Store, named: Sequence[Path]) -> list[Job]:
    """Return a job for each export and unread transcript in the named paths.

    With no paths, return those that an older parser read, and the unread ones in the agents' own
    roots, except roots inside projects. Raise `RecallettaError` for a named path that holds no
    transcript or export.
    """
    if named:
        return [job for path in named for job in _find_jobs_in(store, path)]
    unread = [
        found
        for agent in agents.AGENTS.values()
        if not agent.transcripts.root_in_projects
        for found in discovery.find_changed(
            store, agent, discovery.list_all_roots(store, agent), importing=True
        )
    ]
    # What is stored goes first, so that new forks are compared with its present form.
    by_path = {found.path: found for found in (*discovery.find_outdated(store), *unread)}
    return [*map(_make_job, by_path.values())]


def list_project_jobs(store: Store, folder: str) -> list[Job]:
    """Return the unread transcripts that agents keep inside `folder` and inside known projects.

    This runs after the other jobs, which may have made more projects known.
    """
    return [
        _make_job(found)
        for agent in agents.AGENTS.values()
        if (roots := discovery.find_project_roots(store, agent, folder))
        for found in discovery.find_changed(store, agent, roots, importing=True)
    ]


def _make_job(found: discovery.Transcript) -> Job:
    """Return the job that reads a transcript."""
    size = _ASSUMED_SESSION_BYTES if found.agent.transcripts.shares_files else found.size
    return found.agent, found.path, size


def _may_hold_sessions(path: str) -> bool:
    """Return whether a path is a file whose name suggests a transcript or an export."""
    is_named_so = (agent.transcripts.is_transcript(path) for agent in agents.AGENTS.values())
    return (path.lower().endswith(_SUFFIXES) or any(is_named_so)) and os.path.isfile(path)


def _find_jobs_in(store: Store, path: Path) -> Iterator[Job]:
    """Yield a job for each export and unread transcript in a file or folder, oldest first.

    Raise `RecallettaError` if the path cannot be read, or holds nothing that is recognised.
    """
    if mount := mounts.find_dead_mount(files.canonical(path)):
        raise RecallettaError(f"The mount {mount} does not answer. Nothing was imported.")
    real = os.path.realpath(path)
    if os.path.isdir(real):
        paths = [
            entry.path for entry in discovery.walk_files(real) if _may_hold_sessions(entry.path)
        ]
    elif os.path.isfile(real) and os.access(real, os.R_OK):
        paths = [real]
    else:
        raise RecallettaError(
            f"{path} is not a file or folder that can be read. Nothing was imported."
        )
    read = {
        known: signature
        for agent in agents.AGENTS.values()
        for known, signature in transcript_offsets.get_read_signatures(
            store, agent.name, agent.transcripts.parser_version, include_skipped=False
        ).items()
    }
    recognised = 0
    for file, status in sorted(((p, os.stat(p)) for p in paths), key=lambda pair: pair[1].st_mtime):
        if read.get(file) == (status.st_size, status.st_mtime_ns):
            recognised += 1
        elif export_file.is_export(Path(file)):
            recognised += 1
            yield None, file, status.st_size
        elif agent := discovery.detect_agent(Path(file)):
            recognised += 1
            for found in sorted(discovery.list_in_file(agent, file), key=lambda t: t.modified):
                is_read = read.get(found.path) == (found.size, found.modified)
                if not (is_read or agent.transcripts.is_superseded(file)):
                    yield _make_job(found)
    if not recognised:
        if any(os.path.getsize(file) > records.MAX_DOCUMENT_BYTES for file in paths):
            raise RecallettaError(
                f"{path} holds no transcript or export in UTF-8 JSON lines, and any other may have "
                f"{records.MAX_DOCUMENT_BYTES // 2**20} MiB at most. Nothing was imported."
            )
        raise RecallettaError(
            f"{path} holds no transcript of {', '.join(agents.AGENTS)} and no export. Nothing was imported.",
            fix="run `recalletta import` with no path to read the agents' own folders",
        )


def run_jobs(
    store: Store, jobs: Sequence[Job], summary: ImportSummary, progress: Callable[[int], None]
) -> None:
    """Read the jobs' transcripts and exports into the store, and report the bytes done to
    `progress`.

    `summary` is updated after each file, so that it is right after an interruption. Raise
    `RecallettaError` if capture is paused, and `ImportPaused` if a pause begins meanwhile.
    """
    ingest = Ingest(store, importing=True)
    done = 0
    if ingest.policy.paused:
        raise RecallettaError(
            "Capture is paused, so nothing was imported.", fix="recalletta unpause"
        )
    for agent, path, size in jobs:

        def advance(offset: int, done: int = done, size: int = size) -> bool:
            """Report the progress at an offset of this file. Always return True, to read on."""
            progress(done + min(offset, size))
            return True

        if agent:
            outcome = ingest.read(agent, path, advance)
            if ingest.policy.paused:
                raise ImportPaused
            summary.sessions.update(outcome.messages)
            summary.messages += outcome.messages.total()
            summary.withheld += outcome.skipped
            summary.failed += outcome.failed
            summary.add_problem(path, outcome.problem)
        else:
            received, skipped = export_file.import_export(store, Path(path), advance)
            summary.sessions.update(received.sessions)
            summary.messages += received.messages
            summary.knowledge += received.knowledge_count
            summary.failed += bool(skipped)
            summary.add_problem(
                path, f"{plural(skipped, 'line')} not understood" if skipped else None
            )
        summary.files += 1
        advance(size)
        done += size
