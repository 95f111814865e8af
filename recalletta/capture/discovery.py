"""Finds transcripts below the agents' root folders, and tells which of them need reading."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from recalletta import agents, files, mounts, path_resolution, times
from recalletta.agents.base import Agent
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.store import transcript_offsets, transcript_roots
from recalletta.store.database import Store
from recalletta.text import to_storable

# The start of the problem of a transcript that waits because its folder may be a private one.
DEFERRED_PREFIX = "is not stored yet"
_RECORDS_TO_RECOGNISE = 50

Job = tuple[Agent | None, str, int]  # a file to import: its agent (None for an export), path, size


class Transcript(NamedTuple):
    """A transcript that was found on disk."""

    agent: Agent
    path: str
    size: int
    modified: int  # nanoseconds

    @property
    def stable_name(self) -> bytes:
        """Return the name by which the store knows the transcript, even after it is archived."""
        return get_stable_name(self.agent, self.path)


def get_stable_name(agent: Agent, path: str) -> bytes:
    """Return the name by which the store knows a transcript, even after it is archived."""
    return os.fsencode(agent.transcripts.stable_name(path))


def walk_files(folder: str, *, is_deep: bool = True) -> Iterator[os.DirEntry[str]]:
    """Yield the files below a folder, or unless `is_deep` only those directly in it.

    Dead mounts and unreadable folders are skipped. Links are followed, but never twice to one
    folder.
    """
    if not files.is_folder(folder):
        return
    pending, followed = [folder], {files.canonical(folder)}
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = list(listing)
        except OSError:
            continue
        for entry in entries:
            target = files.canonical(entry) if entry.is_symlink() else None
            if target and mounts.find_dead_mount(target):
                continue
            if not (os.path.isdir(target) if target else entry.is_dir()):
                yield entry
            elif is_deep and target not in followed and not mounts.is_dead_mount_point(entry.path):
                pending.append(entry.path)
                if target:
                    followed.add(target)


def find_transcripts(agent: Agent, roots: Iterable[str]) -> Iterator[Transcript]:
    """Yield every transcript of an agent below these roots."""
    for root in roots:
        for entry in walk_files(root, is_deep=agent.transcripts.has_subfolders(root)):
            with suppress(OSError):
                if agent.transcripts.is_transcript(entry.path):
                    yield from list_in_file(agent, entry.path)


def list_in_file(agent: Agent, file: str, *, just_written: bool = False) -> Iterator[Transcript]:
    """Yield the transcripts in one file, or with `just_written` those that may have just changed."""
    for path, status in agent.transcripts.list_in_file(file, just_written=just_written):
        yield Transcript(agent, path, status.size, status.modified)


def find_project_roots(store: Store, agent: Agent, *more_folders: str) -> list[str]:
    """Return the agent's transcript folders that exist inside known projects and `more_folders`."""
    if not agent.transcripts.root_in_projects:
        return []
    from recalletta.store import projects  # not on a hook's way to the spool

    folders = {*projects.all_local_folders(store), *more_folders}
    roots = (
        os.path.join(f, agent.transcripts.root_in_projects)
        for f in folders
        if not path_resolution.is_macos_protected(f)
    )
    return sorted({files.canonical(root) for root in roots if files.is_folder(root)})


def list_saved_roots(store: Store, agent: Agent) -> list[str]:
    """Return the agent's roots that the store has saved, and those inside known projects."""
    return transcript_roots.list_roots(store, agent.name) + find_project_roots(store, agent)


def list_current_roots(agent: Agent) -> list[str]:
    """Return the roots to which the agent would write if it were started in our environment."""
    return [files.canonical(root) for root in agent.transcripts.roots(os.environ)]


def list_all_roots(store: Store, agent: Agent, current: list[str] | None = None) -> list[str]:
    """Return the agent's `current` roots, by default our environment's, and its saved ones."""
    current = current or list_current_roots(agent)
    return list(dict.fromkeys([*current, *list_saved_roots(store, agent)]))


def find_all_transcripts(store: Store) -> Iterator[Transcript]:
    """Yield every transcript of every agent, in all known roots."""
    for agent in agents.AGENTS.values():
        yield from find_transcripts(agent, list_all_roots(store, agent))


def adopt_roots(store: Store, agent: Agent) -> None:
    """Save the agent's current roots, and mark the unread transcripts already in new ones as
    history.

    Only `import` reads history. For an agent with roots inside projects, the time of the first call
    is saved instead, and what is older is history.
    """
    known = list_saved_roots(store, agent)
    new = [root for root in list_current_roots(agent) if root not in known]
    read = transcript_offsets.get_read_signatures(store, agent.name, None, include_skipped=False)
    found = [(t.stable_name, t.size) for t in find_transcripts(agent, new) if t.path not in read]
    with store.transaction():
        transcript_roots.add_history(store, found)
        transcript_roots.add_roots(store, agent.name, new)
        adopted_at = transcript_roots.ADOPTED_AT[agent.name]
        if agent.transcripts.root_in_projects and not adopted_at.get(store):
            adopted_at.set(store, times.now())


def count_unimported(store: Store, agent: Agent) -> int:
    """Return how many of the agent's transcripts are history that `import` has not read yet."""
    if not (history := transcript_roots.get_history_sizes(store)):
        return 0
    return sum(
        t.stable_name in history for t in find_transcripts(agent, list_saved_roots(store, agent))
    )


def find_changed(
    store: Store, agent: Agent, roots: Iterable[str], *, importing: bool
) -> list[Transcript]:
    """Return the transcripts that need reading, oldest first so that a parent precedes its forks.

    History, skipped transcripts and unchanged ones that an older parser read are included only when
    `importing`. The last are many after an upgrade, and must not hold up a hook: see `find_outdated`.
    """
    parser = agent.transcripts.parser_version if importing else None
    read = transcript_offsets.get_read_signatures(
        store, agent.name, parser, include_skipped=not importing
    )
    history = {} if importing else transcript_roots.get_history_sizes(store)
    # Roots in projects turn up one by one, so their history is what is older than the watching.
    since = 0 if importing else transcript_roots.ADOPTED_AT[agent.name].get(store) * 1_000_000
    found = [
        transcript
        for transcript in find_transcripts(agent, roots)
        if read.get(transcript.path) != (transcript.size, transcript.modified)
        and not (history and history.get(transcript.stable_name) == transcript.size)
        and not (since and transcript.modified < since)
    ]
    return sorted(found, key=lambda transcript: transcript.modified)


def find_outdated(store: Store) -> list[Transcript]:
    """Return the transcripts that an older parser read and that still exist, oldest first.

    They may lie outside the agents' roots, if they were imported by name.
    """
    found = []
    for agent in agents.AGENTS.values():
        version = agent.transcripts.parser_version
        for path in transcript_offsets.list_outdated(store, agent.name, version):
            with suppress(OSError, RecallettaError):
                if not mounts.find_dead_mount(path) and (status := agent.transcripts.status(path)):
                    found.append(Transcript(agent, path, status.size, status.modified))
    return sorted(found, key=lambda transcript: transcript.modified)


def is_read(store: Store, transcript: Transcript) -> bool:
    """Return whether a transcript has the same size and time as when it was last read."""
    row = transcript_offsets.get(store, transcript.path, transcript.agent.name)
    return (row.size, row.modified) == (transcript.size, transcript.modified)


def may_exist(agent: Agent, path: str) -> bool:
    """Return whether a transcript exists, or cannot be checked because of a dead mount or an error."""
    try:
        return bool(mounts.find_dead_mount(path)) or agent.transcripts.status(path) is not None
    except OSError:
        return True


def list_problems(store: Store) -> list[Json]:
    """Return the transcripts that still exist and were not read, or not fully understood."""
    return [
        {"agent": name, "path": to_storable(path), "problem": problem}
        for name, path, problem in transcript_offsets.list_problems(store)
        if name in agents.AGENTS and may_exist(agents.AGENTS[name], path)
    ]


def detect_agent(path: Path) -> Agent | None:
    """Return the agent that wrote a file, judging by its first records, or None if none did."""
    for agent in agents.AGENTS.values():
        try:
            for first in islice(list_in_file(agent, str(path)), 1):
                records = agent.transcripts.records(Path(first.path), 0)
                for record in islice(records, _RECORDS_TO_RECOGNISE):
                    if record.data and agent.transcripts.recognises(record.data):
                        return agent
        except Exception:  # not this agent's format; the caller reports a file that is nobody's
            continue
    return None
