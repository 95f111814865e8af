"""Lists and reads the files of an import: in the agents' own folders, or in named paths."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import agents, files, mounts
from recalletta.agents import records
from recalletta.capture import discovery, export_file
from recalletta.capture.discovery import Job
from recalletta.capture.import_workers import ImportWorkers
from recalletta.capture.ingest import Ingest
from recalletta.errors import ImportPaused, RecallettaError
from recalletta.model import Json
from recalletta.store import transcript_offsets
from recalletta.store.database import Store
from recalletta.text import plural, to_storable

_SUFFIXES = (".jsonl", ".json", ".jsonl.zst")
_ASSUMED_SESSION_BYTES = 2**17  # the size assumed, for the progress bar, of a session in a database


@dataclass
class ImportSummary:
    """The counts and problems of one import."""

    files: int = 0
    messages: int = 0
    knowledge: int = 0
    withheld: int = 0  # skipped files; the fields are the keys of `import --json`
    failed: int = 0
    remaining: int = 0  # files that `init` has left to the daemon
    proposed: int = 0  # new candidate rules
    candidates: int = 0  # all that wait for the user
    sessions: set[str] = field(default_factory=set)
    problems: list[Json] = field(default_factory=list)

    def add_problem(self, path: str, problem: str | None) -> None:
        """Record a file's problem, if it has one."""
        if problem:
            self.problems.append({"path": to_storable(path), "problem": problem})


def list_jobs(
    store: Store, named: Sequence[Path], roots: Mapping[str, list[str]] | None = None
) -> list[Job]:
    """Return a job for each export and unread transcript in the named paths.

    With no paths, return those that an older parser read, and the unread ones in the agents' own
    roots, except roots inside projects. `roots` stands in, by agent, for those that our
    environment gives. Raise `RecallettaError` for a named path that holds no transcript or export.
    """
    if named:
        return [job for path in named for job in _find_jobs_in(store, path)]
    unread = [
        found
        for agent in agents.AGENTS.values()
        if not agent.transcripts.root_in_projects
        for found in discovery.find_changed(
            store,
            agent,
            discovery.list_all_roots(store, agent, (roots or {}).get(agent.name)),
            importing=True,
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
    store: Store,
    jobs: Sequence[Job],
    summary: ImportSummary,
    progress: Callable[[int], None],
    workers: ImportWorkers | None = None,
    should_continue: Callable[[], bool] = lambda: True,
) -> None:
    """Read the jobs' transcripts and exports into the store, and report the bytes done to
    `progress`.

    `summary` is updated after each file, so that it is right after an interruption. After each
    commit, `should_continue` may stop the reading by returning False. Raise `RecallettaError` if
    capture is paused, and `ImportPaused` if a pause begins meanwhile.
    """
    ingest = Ingest(store, importing=True)
    done = 0
    if ingest.policy.paused:
        raise RecallettaError(
            "Capture is paused, so nothing was imported.", fix="recalletta unpause"
        )
    workers = workers or ImportWorkers()
    early = workers.iter_early_batches(jobs)
    for (agent, path, size), batches in zip(jobs, early, strict=False):

        def advance(offset: int, done: int = done, size: int = size) -> bool:
            """Report the progress at an offset of this file. Return whether to read on."""
            progress(done + min(offset, size))
            workers.follow_with_index(done + min(offset, size))
            return should_continue()

        if agent:
            outcome = ingest.read(agent, path, advance, batches)
            if ingest.policy.paused:
                raise ImportPaused
            summary.sessions.update(outcome.messages)
            summary.messages += outcome.messages.total()
            summary.withheld += outcome.skipped
            summary.failed += outcome.failed
            summary.add_problem(path, outcome.problem)
            if outcome.unfinished:
                return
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
        if not advance(size):
            return
        done += size
