"""Antigravity's history of prompts, which is the only file that names each session's workspace."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from recalletta import files, times
from recalletta.agents import content, records
from recalletta.agents.antigravity.parser import conversation_id, is_prompt, typed_text
from recalletta.agents.content import as_string
from recalletta.errors import RecallettaError

_SAME_PROMPT_MS = times.MINUTE


class _Entry(NamedTuple):
    """One prompt in the history."""

    workspace: str
    conversation: str  # "" for a session's first prompt
    fingerprint: int
    at: int


def list_workspaces(transcript: Path) -> list[str]:
    """Return the folders in which the history says that a session's prompts were typed, in order.

    A first prompt is listed before its session has an id, so it is known by its text and time.
    """
    brain = next((folder for folder in transcript.parents if folder.name == "brain"), None)
    if brain is None:
        return []
    history, session = brain.with_name("history.jsonl"), conversation_id(str(transcript))
    with suppress(OSError, RecallettaError):
        entries = _read_history(history, files.file_stamp(history))
        named = [entry for entry in entries if entry.conversation == session]
        found = named or _match_first_prompt(entries, transcript)
        folders = list(dict.fromkeys(entry.workspace for entry in found))
        # The same words in two folders at once do not say which was this session's.
        return folders if named or len(folders) < 2 else ["", *folders]
    return []


def _match_first_prompt(entries: list[_Entry], transcript: Path) -> list[_Entry]:
    """Return the entries with no session that have the text and time of a transcript's first prompt."""
    steps = (record.data or {} for record in records.read_json_lines(transcript))
    first = next(filter(is_prompt, steps), {})
    fingerprint = content.fingerprint(typed_text(first))
    at = times.from_iso(first.get("created_at"))
    return [
        entry
        for entry in entries
        if (entry.conversation, entry.fingerprint) == ("", fingerprint)
        and at
        and abs(entry.at - at) < _SAME_PROMPT_MS
    ]


@lru_cache(maxsize=2)
def _read_history(history: Path, stamp: object) -> list[_Entry]:
    """Return the history's entries that name a folder. They are cached until `stamp` changes."""
    entries = []
    for record in records.read_json_lines(history):
        data = record.data or {}
        workspace, at = as_string(data.get("workspace")), data.get("timestamp")
        if os.path.isabs(workspace):
            fingerprint = content.fingerprint(as_string(data.get("display")))
            conversation = as_string(data.get("conversationId"))
            entries.append(
                _Entry(workspace, conversation, fingerprint, at if type(at) is int else 0)
            )
    return entries
