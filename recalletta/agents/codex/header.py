"""Reads a rollout's `session_meta` record: the session's facts, its parent, and its earlier files."""

import re
from collections.abc import Iterator
from pathlib import Path

from recalletta import git, times
from recalletta.agents.content import as_object, as_string
from recalletta.agents.parser import Rewind, SessionFacts
from recalletta.model import Json

_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_LATER_FILE = re.compile(r"_([0-9a-f-]{36})\.jsonl")  # as in rollout-TIME-THREAD_FILE.jsonl
_LATER_FILES_START = 2**52  # above every position in a thread's first file
_POSITIONS_PER_SECOND = 2**30
_MAX_SECONDS = 2**32 - 2**23  # keeps every position below 2**62
_FIRST_FILE_END = 2**40  # positions from here on are those of a rewritten file


def read_facts(facts: SessionFacts, data: Json, meta: Json) -> None:
    """Fill in the facts from `meta`, the payload of the file's first `session_meta` record `data`."""
    repository = as_object(meta.get("git"))
    facts.session_id = as_string(meta.get("id"))
    facts.cwd = as_string(meta.get("cwd"))
    facts.unattended = meta.get("source") in ("exec", "mcp")
    facts.started_at = times.from_iso(meta.get("timestamp") or data.get("timestamp"))
    facts.remote = git.normalise_remote(as_string(repository.get("repository_url")))
    facts.branch = as_string(repository.get("branch")) or None
    facts.commit = as_string(repository.get("commit_hash")) or None
    subagent = as_object(as_object(meta.get("source")).get("subagent"))
    spawn = as_object(subagent.get("thread_spawn"))
    if parent := as_string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")):
        set_parent(facts, parent, as_subagent=True)
    elif parent := as_string(meta.get("forked_from_id")):
        set_parent(facts, parent, as_subagent=False)


def set_parent(facts: SessionFacts, parent: str, as_subagent: bool) -> None:
    """Make the session a subagent or fork of `parent`, unless it already has a parent."""
    if not facts.parent:
        facts.parent = parent
        facts.relation = "subagent" if as_subagent else "fork"
        facts.forked_at = None if as_subagent else facts.started_at


def is_prompted_by_codex(meta: Json) -> bool:
    """Return whether Codex itself prompts the session, as it does its reviewers and memory writers."""
    source = as_object(meta.get("source"))
    return "subagent" in source or "internal" in source


def read_id_time(uuid: str) -> int | None:
    """Return the time at which a version 7 UUID was made, or None for any other id."""
    match = _UUID7.match(uuid)
    return int(match[1] + match[2], 16) if match else None


def place_later_file(facts: SessionFacts, path: Path, data: Json, meta: Json) -> Iterator[Rewind]:
    """If the file continues a thread, set its first position in the facts, and yield rewinds of
    what the thread had after the place from which it goes on.

    The position comes from the file's own time, so the files sort alike in any order of reading.
    """
    base = as_object(meta.get("history_base"))
    base_id, base_end = as_string(base.get("thread_id")), base.get("end_byte_offset")
    named = _LATER_FILE.search(path.name)
    if not (named or (base_id and base_id == facts.session_id)):
        return
    made_at = read_id_time(named[1]) if named else None
    own = _compute_first_position(made_at or times.from_iso(data.get("timestamp")) or 0)
    facts.first_position = own
    if type(base_end) is not int or not 0 < base_end < _FIRST_FILE_END:
        return
    # A rewind counts from this file's start, so the offsets in earlier files are negative.
    base_time = read_id_time(base_id)
    if base_id == facts.session_id:
        yield Rewind(base_end - own, _FIRST_FILE_END - own)
        yield Rewind(_LATER_FILES_START - own)
    elif base_time and base_time > (read_id_time(facts.session_id) or base_time):
        yield Rewind(_compute_first_position(base_time) + base_end - own)


def _compute_first_position(made_at: int) -> int:
    """Return the first position of a thread's later file that was begun at this time."""
    return _LATER_FILES_START + max(0, min(made_at // 1000, _MAX_SECONDS)) * _POSITIONS_PER_SECOND
