"""Decides which of a transcript's events the settings and the privacy policy let into the store."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, ParsedMessage, SessionFacts
from recalletta.agents.records import Record
from recalletta.capture import pauses, tool_filter, workspace_folders
from recalletta.capture.checkpoint import (
    Checkpoint,
)
from recalletta.capture.recorder import Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.config import Config
from recalletta.model import ASIDE_TYPES
from recalletta.privacy_gaps import Gap
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.text import to_storable


class EventFilter:
    """Judges one transcript's events in order, and passes those that may be stored to its recorder."""

    def __init__(
        self,
        store: Store,
        config: Config,
        message_filter: pauses.MessageFilter,
        paths: PathLookups,
        agent: Agent,
        path: str,
        modified: int,
        checkpoint: Checkpoint,
        recorder: Recorder,
    ) -> None:
        """Build the privacy filters for the transcript at `path`, whose file has the time `modified`."""
        self._store, self._config, self._paths = store, config, paths
        self._agent, self._path, self._modified = agent, Path(path), modified
        self._checkpoint, self._recorder = checkpoint, recorder
        self._is_document = agent.transcripts.is_document(self._path)
        self._message_filter = message_filter
        self._tools = tool_filter.ToolFilter(paths, checkpoint)
        self._checked_folders: set[str] = set()
        self._ordinal = 0

    def record(self, events: Iterator[Event], record: Record) -> bool:
        """Give the recorder those events of a record that the policy allows, and update the checkpoint.

        Return False if the whole session must be skipped. Raise `UnknownFolderPrivacy` if a folder
        cannot be judged.
        """
        checkpoint = self._checkpoint
        facts = checkpoint.facts
        for event in events:
            start = record.start
            if isinstance(event, ParsedMessage):
                facts.session_id = facts.session_id or self._path.name.partition(".")[0]
                facts.cwd = facts.cwd or self.workspace[0]
                start, end, now_in = event.buffered_from or (start, record.end, facts.now_in)
                checkpoint.entries += 1
                checkpoint.last_at = event.at or checkpoint.last_at
                if not self._admit_session():
                    return False
                if not self._admit_message(event, start, end, now_in):
                    self._skip_message(event)
                    continue
            position = checkpoint.position(start)
            self._ordinal = max(self._ordinal + 1, position)
            at = checkpoint.last_at or facts.started_at or self._estimate_time(event)
            self._recorder.add(event, position, self._ordinal, max(0, min(at, times.MAX_TIME)))
        return True

    def _admit_session(self) -> bool:
        """Return whether the session may be captured. If it is excluded, save any excluded main
        checkout of its worktree.
        """
        facts, message_filter = self._checkpoint.facts, self._message_filter
        if not _is_capture_enabled(self._config, facts):
            return False
        if message_filter.is_unrestricted or message_filter.allows_now(
            facts.cwd, *self.workspace[1:]
        ):
            return True
        workspace_folders.save_excluded_checkout(self._agent, facts, message_filter.present)
        return False

    def _admit_message(self, message: ParsedMessage, start: int, end: int, now_in: str) -> bool:
        """Return whether a message may be stored, and mark it hidden if its text must not be.

        It was written in the folder `now_in`, from the offset `start` to `end`. Turns that were
        skipped before the file was rewritten are noted as a gap.
        """
        checkpoint, message_filter = self._checkpoint, self._message_filter
        cwd, other_folders = checkpoint.facts.cwd, self.workspace[1:]
        policies: list[Policy] = []
        if not message_filter.is_unrestricted:
            folders = cwd, now_in or cwd, *other_folders
            if not message_filter.allows_now(*folders):
                checkpoint.sweep = False  # the message is skipped, not lost by the parser
                return False
            written_at = self._find_time_for_pauses(message)
            if not message_filter.allowed_when_written(written_at, end, *folders):
                return False
            if checkpoint.generation and message_filter.has_skipped_bytes(*folders):
                self._recorder.note_gap(Gap.SESSION)
            policies = message_filter.list_folder_policies(written_at, end)
        workspace = cwd, now_in, *other_folders
        self._require_known_privacy(workspace)
        own_record = None if self._is_document else start
        message.is_hidden = self._tools.should_hide(message, policies, workspace, own_record)
        if self._recorder.older.was_hidden(message):
            message.is_hidden = True
            self._tools.record_skipped(message)
        return True

    def _find_time_for_pauses(self, message: ParsedMessage) -> int | None:
        """Return the time by which pauses apply to a message, or None if only its offset can tell."""
        if not self._agent.transcripts.has_times:
            return None  # a time to the minute may lie in a pause that had ended
        if not message.at and (message.usage or message.type in ASIDE_TYPES):
            return self._checkpoint.last_at
        return message.at

    def _estimate_time(self, event: Event) -> int:
        """Return a time for an event in a transcript that has none: as stored before, else the file's."""
        stored = self._recorder.older.find_time(event) if isinstance(event, ParsedMessage) else None
        return stored or self._modified // 1_000_000

    def _skip_message(self, message: ParsedMessage) -> None:
        """Note a message that the policy leaves out as a gap, and hide any later answer to it.

        If an older parser stored it, nothing is retracted at the end, so that it stays.
        """
        self._tools.record_skipped(message)
        if not message.usage:
            self._recorder.note_gap(Gap.SESSION)
        if self._recorder.older.was_stored(message):
            self._checkpoint.sweep = False

    def _require_known_privacy(self, folders: tuple[str, ...]) -> None:
        """Raise `UnknownFolderPrivacy` if it cannot be told whether a folder's project is private.

        The transcript then waits for a later reading. A folder that passes is not checked again.
        """
        facts = self._checkpoint.facts
        for folder in folders:
            if folder not in self._checked_folders:
                remote = facts.remote if folder == facts.cwd else None
                where = self._paths.inspect_folder(to_storable(folder), remote)
                projects.require_known_privacy(self._store, where)
                self._checked_folders.add(folder)

    @cached_property
    def workspace(self) -> list[str]:
        """Return the session's main folder, then the others that it may have had open."""
        return workspace_folders.find(
            self._store,
            self._agent,
            self._path,
            self._checkpoint.facts,
            self._message_filter,
            self._paths,
        )


def _is_capture_enabled(settings: Config, facts: SessionFacts) -> bool:
    """Return False for a subagent or unattended session if the settings turn its capture off."""
    return (settings.capture_subagents or facts.relation != "subagent") and (
        settings.capture_unattended or not facts.unattended
    )
