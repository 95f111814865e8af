"""Tells whether a person typed a session's prompts, or a script sent them.

Hooks record their finding as an empty file, since they must not wait for the store's write lock. A
session that a script has ever prompted stays unattended.
"""

import os
from contextlib import suppress
from pathlib import Path

from recalletta import agents, daemon_client, paths
from recalletta.store import transcript_offsets
from recalletta.store.database import Store


def record(session: str, *, is_attended: bool) -> None:
    """Record that a person or a script prompts a session, by creating a marker file."""
    with suppress(OSError):  # a full disk
        os.makedirs(
            paths.prepare_data_path(daemon_client.ATTENDANCE_FOLDER), mode=0o700, exist_ok=True
        )
        _get_marker_path(session, is_attended).touch(0o600)


def _was_recorded(session: str, *, is_attended: bool) -> bool:
    """Return whether a hook has left the marker file that says a person (`is_attended`) or a script
    prompts a session.
    """
    return os.path.exists(_get_marker_path(session, is_attended))


def is_unattended(store: Store, session: str) -> bool:
    """Return whether a hook or the transcript has shown that a script prompts this session."""
    if _was_recorded(session, is_attended=False):
        return True
    return any(
        is_scripted for _, is_scripted in transcript_offsets.list_prompt_sources(store, session)
    )


def is_attended(store: Store, session: str) -> bool:
    """Return whether a hook or the transcript shows that a person types. False if neither can tell."""
    sources = transcript_offsets.list_prompt_sources(store, session)
    if _was_recorded(session, is_attended=False) or any(is_scripted for _, is_scripted in sources):
        return False
    writers = (agents.AGENTS.get(name) for name, _ in sources)
    return _was_recorded(session, is_attended=True) or any(
        agent and agent.transcripts.records_unattended for agent in writers
    )


def _get_marker_path(session: str, is_attended: bool) -> Path:
    """Return the path of the file that marks a session as prompted by a person, or by a script."""
    driver = "person" if is_attended else "script"
    return Path(paths.data_dir(), daemon_client.ATTENDANCE_FOLDER, f"{session}.{driver}")
