"""Finding transcripts on disk, and remembering where to look."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from recalletta import agents, files
from recalletta.agents.base import Agent
from recalletta.store import sources
from recalletta.store.database import Store


class Transcript(NamedTuple):
    path: str
    size: int
    modified: int  # nanoseconds


def name_of(path: str) -> bytes:
    """What stays the same when an agent archives or compresses a transcript."""
    return os.fsencode(os.path.basename(path).removesuffix(".zst"))


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """The regular files below a folder. Links are followed, but never twice to one place."""
    waiting, followed = [folder], {os.path.realpath(folder)}
    while waiting:
        try:
            with os.scandir(waiting.pop()) as listing:
                entries = list(listing)
        except OSError:
            continue
        for entry in entries:
            if not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                yield entry
            elif not entry.is_symlink():
                waiting.append(entry.path)
            elif (target := os.path.realpath(entry)) not in followed:
                followed.add(target)
                waiting.append(entry.path)


def under(agent: Agent, roots: Iterable[str]) -> Iterator[Transcript]:
    for root in roots:
        for entry in walk(root):
            try:
                if agent.is_transcript(entry.path) and entry.is_file():
                    status = entry.stat()
                    yield Transcript(entry.path, status.st_size, status.st_mtime_ns)
            except OSError:
                continue


def saved_roots(store: Store, agent: Agent) -> list[str]:
    return store.column("SELECT path FROM roots WHERE agent = ?", agent.name)


def present_roots(agent: Agent) -> list[str]:
    """Where the agent would write, were it started in our environment."""
    return [files.canonical(root) for root in agent.roots(os.environ)]


def all_roots(store: Store, agent: Agent) -> list[str]:
    return list(dict.fromkeys([*present_roots(agent), *saved_roots(store, agent)]))


def everything(store: Store) -> Iterator[Transcript]:
    for agent in agents.AGENTS.values():
        yield from under(agent, all_roots(store, agent))


def adopt_roots(store: Store, agent: Agent) -> None:
    """Save the agent's roots. What a new root already holds is history, which is left to `import`."""
    known = saved_roots(store, agent)
    new = [root for root in present_roots(agent) if root not in known]
    read = sources.signatures(store, agent.name, agent.parser_version, withheld_too=False)
    found = [(name_of(t.path), t.size) for t in under(agent, new) if t.path not in read]
    with store.transaction():
        store.db.executemany("INSERT OR IGNORE INTO history VALUES (?, ?)", found)
        store.db.executemany(
            "INSERT OR IGNORE INTO roots VALUES (?, ?)", ((agent.name, r) for r in new)
        )


def history_size(store: Store, path: str) -> int | None:
    """How long the transcript was when it was found to be history, if it still counts as such."""
    size: int | None = store.value("SELECT size FROM history WHERE name = ?", name_of(path))
    return size


def leave_history(store: Store, path: str) -> None:
    store.run("DELETE FROM history WHERE name = ?", name_of(path))


def unimported(store: Store, agent: Agent) -> int:
    history = set(store.column("SELECT name FROM history"))
    return sum(name_of(t.path) in history for t in under(agent, saved_roots(store, agent)))


def changed(
    store: Store, agent: Agent, roots: Iterable[str], *, importing: bool
) -> list[Transcript]:
    """The transcripts that need reading, oldest first so that a parent comes before its forks."""
    read = sources.signatures(store, agent.name, agent.parser_version, withheld_too=not importing)
    history = {} if importing else dict(store.rows("SELECT name, size FROM history"))
    found = [
        transcript
        for transcript in under(agent, roots)
        if read.get(transcript.path) != (transcript.size, transcript.modified)
        and not (history and history.get(name_of(transcript.path)) == transcript.size)
    ]
    return sorted(found, key=lambda transcript: transcript.modified)


def recognise(path: Path) -> Agent | None:
    """Which agent wrote a file, going by its first records."""
    for agent in agents.AGENTS.values():
        try:
            for record, _ in zip(agent.records(path, 0), range(50), strict=False):
                if record.data and agent.recognises(record.data):
                    return agent
        except Exception:  # unreadable in this agent's way; the caller reports it if in every way
            continue
    return None
