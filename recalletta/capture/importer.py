"""Importing existing history: the agents' own folders, or files and folders that are named."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import agents, config, files, git, mounts
from recalletta.agents import records
from recalletta.agents.base import Agent
from recalletta.capture import discovery, export_file, pauses, refresh_derived
from recalletta.capture.ingest import Ingest, first_folder
from recalletta.errors import ImportPaused, RecallettaError
from recalletta.model import Json
from recalletta.search.index import Index, Progress
from recalletta.store import redaction, transcript_offsets
from recalletta.store.database import Store
from recalletta.store.projects import inheritance
from recalletta.text import plural, storable

_SUFFIXES = (".jsonl", ".json", ".jsonl.zst")
_USUAL_BYTES = 2**17  # for showing progress, of a transcript that is no file

Job = tuple[Agent | None, str, int]  # who wrote it (None: it is an export), its path and size
Bars = Callable[[str], AbstractContextManager[Progress]]  # shows the progress of a named stage


@dataclass
class Summary:
    files: int = 0
    messages: int = 0
    knowledge: int = 0
    withheld: int = 0
    failed: int = 0
    sessions: set[str] = field(default_factory=set)
    problems: list[Json] = field(default_factory=list)

    def note(self, path: str, problem: str | None) -> None:
        if problem:
            self.problems.append({"path": storable(path), "problem": problem})


def take(named: Sequence[Path], bars: Bars, project: Path | None = None) -> Summary:
    """Read and index what is named, or else every agent's own folders.

    With `project`, only the sessions that began in that folder or its worktrees are read.
    """
    config.load()  # a fault is better told before the search for files
    summary = Summary()

    def read(store: Store, jobs: list[Job]) -> None:
        if project:
            jobs = [job for job in jobs if _began_in(project, job)]
        total = sum(size for _, _, size in jobs)
        with bars("Reading") as progress:
            run(store, jobs, summary, lambda done: progress(done, total))

    with Store() as store:
        inheritance.catch_up(store)
        # Now, or it would go over all that is about to be read as well.
        redaction.catch_up(store, redaction.current(store, config.load()))
        if not (named or project):
            pauses.trust_the_past(store)
        read(store, plan(store, named))
        if not named and (jobs := plan_in_projects(store, ".")):
            read(store, jobs)
        with bars("Indexing") as progress:
            refresh_derived.settle(
                store, config.load(), Index(), refresh_derived.PATIENCE, progress
            )
    return summary


def _began_in(project: Path, job: Job) -> bool:
    agent, path, _ = job
    folder = first_folder(agent, path) if agent else ""
    if not os.path.isabs(folder):
        return False
    roots = git.equivalents(files.canonical(project))
    places = git.equivalents(files.canonical(folder))
    return any(files.is_within(place, root) for place in places for root in roots)


def plan(store: Store, named: Sequence[Path]) -> list[Job]:
    """What there is to read. A named path that holds nothing of ours is an error."""
    if named:
        return [job for path in named for job in _jobs_in(store, path)]
    return [
        _job(found)
        for agent in agents.AGENTS.values()
        if not agent.transcripts.root_in_projects
        for found in discovery.changed(
            store, agent, discovery.all_roots(store, agent), importing=True
        )
    ]


def plan_in_projects(store: Store, folder: str) -> list[Job]:
    """The transcripts that lie in `folder` and in projects, which the rest may have made known."""
    return [
        _job(found)
        for agent in agents.AGENTS.values()
        if (roots := discovery.roots_in_projects(store, agent, folder))
        for found in discovery.changed(store, agent, roots, importing=True)
    ]


def _job(found: discovery.Transcript) -> Job:
    return (
        found.agent,
        found.path,
        _USUAL_BYTES if found.agent.transcripts.shares_files else found.size,
    )


def _may_hold_sessions(path: str) -> bool:
    is_named_so = (agent.transcripts.is_transcript(path) for agent in agents.AGENTS.values())
    return (path.lower().endswith(_SUFFIXES) or any(is_named_so)) and os.path.isfile(path)


def _jobs_in(store: Store, path: Path) -> Iterator[Job]:
    if mount := mounts.dead_above(files.canonical(path)):
        raise RecallettaError(f"The mount {mount} does not answer. Nothing was imported.")
    real = os.path.realpath(path)
    if os.path.isdir(real):
        paths = [entry.path for entry in discovery.walk(real) if _may_hold_sessions(entry.path)]
    elif os.path.isfile(real) and os.access(real, os.R_OK):
        paths = [real]
    else:
        raise RecallettaError(
            f"{path} is not a file or folder that can be read. Nothing was imported."
        )
    read = {
        known: signature
        for agent in agents.AGENTS.values()
        for known, signature in transcript_offsets.signatures(
            store, agent.name, agent.transcripts.parser_version, False
        ).items()
    }
    recognised = 0
    for file, status in sorted(((p, os.stat(p)) for p in paths), key=lambda pair: pair[1].st_mtime):
        if read.get(file) == (status.st_size, status.st_mtime_ns):
            recognised += 1
        elif export_file.is_export(Path(file)):
            recognised += 1
            yield None, file, status.st_size
        elif agent := discovery.recognise(Path(file)):
            recognised += 1
            for found in sorted(discovery.held_in(agent, file), key=lambda t: t.modified):
                is_read = read.get(found.path) == (found.size, found.modified)
                if not (is_read or agent.transcripts.is_superseded(file)):
                    yield _job(found)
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


def run(
    store: Store, jobs: Sequence[Job], summary: Summary, progress: Callable[[int], None]
) -> None:
    """Read the files, reporting the bytes done. `summary` is kept up to date for an interruption."""
    ingest, done = Ingest(store, importing=True), 0
    if ingest.policy.paused:
        raise RecallettaError(
            "Capture is paused, so nothing was imported.", fix="recalletta unpause"
        )
    for agent, path, size in jobs:

        def advance(offset: int, done: int = done, size: int = size) -> bool:
            progress(done + min(offset, size))
            return True

        if agent:
            outcome = ingest.read(agent, path, advance)
            if ingest.policy.paused:
                raise ImportPaused
            summary.sessions.update(outcome.messages)
            summary.messages += outcome.messages.total()
            summary.withheld += outcome.withheld
            summary.failed += outcome.failed
            summary.note(path, outcome.problem)
        else:
            received, skipped = export_file.load(store, Path(path), advance)
            summary.sessions.update(received.sessions)
            summary.messages += received.messages
            summary.knowledge += received.knowledge
            summary.failed += bool(skipped)
            summary.note(path, f"{plural(skipped, 'line')} not understood" if skipped else None)
        summary.files += 1
        advance(size)
        done += size
