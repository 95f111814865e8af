"""The `sources` table, which records how far each transcript has been read."""

import os
from dataclasses import dataclass

from recalletta.store import meta
from recalletta.store.database import Store

# By agent: when a message of that agent was last stored.
CAPTURED_AT = meta.KeyFamily[int | None]("captured:", None)


@dataclass
class TranscriptRow:
    """One transcript file, and the state of its reading."""

    path: str
    agent: str
    size: int = -1  # with `modified`, the file as it was when last read to its end
    modified: int = 0
    parser: int = 0  # the version of the parser that read it
    skipped: bool = False  # seen, but excluded or left for `import`
    problem: str | None = None
    checkpoint: str = "{}"  # the checkpoint, as JSON
    pk: int | None = None


def get(store: Store, path: str, agent: str) -> TranscriptRow:
    """Return a transcript's row, or a new unsaved row if the transcript has never been read."""
    rows = store.rows(
        "SELECT size, modified, parser, withheld, problem, progress, pk FROM sources WHERE path = ?",
        os.fsencode(path),
    )
    return TranscriptRow(path, agent, *rows[0]) if rows else TranscriptRow(path, agent)


def save(store: Store, source: TranscriptRow) -> int:
    """Insert or update a transcript's row, set `source.pk`, and return that key, by which messages
    refer to it.
    """
    (pk,) = store.column(
        """INSERT INTO sources (path, agent, size, modified, parser, withheld, problem, progress)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (path) DO UPDATE
        SET (agent, size, modified, parser, withheld, problem, progress) = (?2, ?3, ?4, ?5, ?6, ?7, ?8)
        RETURNING pk""",
        os.fsencode(source.path),
        source.agent,
        source.size,
        source.modified,
        source.parser,
        source.skipped,
        source.problem,
        source.checkpoint,
    )
    source.pk = pk
    return int(pk)


def get_read_signatures(
    store: Store, agent: str, parser: int | None, include_skipped: bool
) -> dict[str, tuple[int, int]]:
    """Return, by path, the size and modification time that each of an agent's transcripts had when
    this parser version, or with None any, last read it.

    A transcript needs no reading while it still has them. Skipped transcripts are left out unless
    `include_skipped`.
    """
    rows = store.run(
        """SELECT path, size, modified FROM sources
        WHERE agent = ? AND parser = ifnull(?, parser) AND withheld <= ?""",
        agent,
        parser,
        include_skipped,
    )
    return {os.fsdecode(path): (size, modified) for path, size, modified in rows}


def list_outdated(store: Store, agent: str, parser: int) -> list[str]:
    """Return the paths of an agent's transcripts that an older parser version read, and that this
    one has not read to their end.
    """
    query = """SELECT path FROM sources WHERE agent = ? AND (parser BETWEEN 1 AND ? - 1
        OR (size = -1 AND iif(json_valid(progress), json_type(progress, '$.former'), NULL) NOT NULL))"""
    return [os.fsdecode(path) for path in store.column(query, agent, parser)]


def mark_skipped_unread(store: Store) -> None:
    """Mark every skipped transcript as unread, so that it is judged again under a new policy."""
    store.run("UPDATE sources SET size = -1 WHERE withheld")


def rewind_all(store: Store) -> None:
    """Have every transcript read again from its start, keeping only its count of rewrites."""
    store.run(
        """UPDATE sources SET size = -1, progress = json_object('generation',
        iif(json_valid(progress), ifnull(json_extract(progress, '$.generation'), 0), 0))"""
    )


def list_problems(store: Store) -> list[tuple[str, str, str]]:
    """Return the agent, path and problem of each transcript that was not read or fully understood."""
    rows = store.rows(
        "SELECT agent, path, problem FROM sources WHERE problem IS NOT NULL ORDER BY modified DESC"
    )
    return [(agent, os.fsdecode(path), problem) for agent, path, problem in rows]


def list_prompt_sources(store: Store, session: str) -> list[tuple[str, bool]]:
    """Return (agent, whether a script sent any prompt) for each transcript that holds a session's
    prompts.
    """
    rows = store.rows(
        """SELECT agent, iif(json_valid(progress), json_extract(progress, '$.facts.unattended')
            OR json_extract(progress, '$.facts.has_scripted_prompt'), TRUE)
        FROM sources WHERE pk IN (SELECT source FROM messages WHERE type = 'prompt'
            AND session IN (SELECT pk FROM sessions WHERE id = ?))""",
        session,
    )
    return [(agent, bool(is_scripted)) for agent, is_scripted in rows]


def list_paths_of_session(store: Store, session: str) -> list[str]:
    """Return the paths of the transcripts that a session's messages were read from."""
    query = """SELECT path FROM sources WHERE pk IN
        (SELECT source FROM messages WHERE session = (SELECT pk FROM sessions WHERE id = ?))"""
    return [os.fsdecode(path) for path in store.column(query, session)]
