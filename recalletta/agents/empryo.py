"""Empryo."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta import files
from recalletta.agents import content, hooks, records
from recalletta.agents.base import Agent, Entry, Event, Facts, Parser, UnknownRecord, runs
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.empryo_profile import EmpryoProfile
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.errors import RecallettaError
from recalletta.model import Json

MAX_LOG_BYTES = 128 * 2**20
_PROJECT_VARIABLE = "EMPRYO_PROJECT_DIR"
_SESSIONS, _LOG = os.path.join(".empryo", "sessions"), "session.jsonl"
_BOOKKEEPING = frozenset(
    "system tab title tool-end tool-start turn-checkpoint ui-clear ui-truncate".split()  # noqa: SIM905
)


class EmpryoParser(Parser):
    """Tabs interleave in one log, and a turn counts only once its reply is complete.

    So the place of each tab's newest prompt is remembered, and its text is read again from there.
    """

    def __init__(self, path: Path, facts: Facts, memory: Json) -> None:
        super().__init__(path, facts, memory)
        self._prompts: dict[str, Record] = {}  # by tab: those met in this reading

    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        kind, tab = data.get("k"), str(data.get("tabId"))
        if kind == "meta":
            self._header(data)
        elif kind == "user" and _is_hidden(data):
            self.memory.pop(tab, None)
        elif kind == "user":
            self._prompts[tab], self.memory[tab] = record, record.start
        elif kind == "assistant":
            if data.get("status") == "complete" and tab in self.memory and not _is_hidden(data):
                yield from self._turn(tab, record)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord

    def _header(self, meta: Json) -> None:
        facts, folder = self.facts, str(self.path).rpartition(os.sep + _SESSIONS)[0]
        if not facts.session_id:
            named, folder = string(meta.get("cwd")), folder or str(self.path.parent)
            facts.session_id = string(meta.get("id")) or self.path.parent.name
            facts.cwd = named if os.path.isabs(named) else folder
            facts.started_at = _time(meta.get("startedAt"))
            is_inside = files.is_within(files.canonical(facts.cwd), files.canonical(folder))
            if not (os.path.isabs(named) and is_inside):
                facts.now_in = folder  # not shown to be written here: it may have come with a clone
            facts.unattended = meta.get("host") == "headless"

    def _turn(self, tab: str, reply: Record) -> Iterator[Entry]:
        prompt = self._prompts.get(tab) or next(records.json_lines(self.path, self.memory[tab]))
        asked, answered = prompt.data or {}, reply.data or {}
        key = f"{tab}:{_own_id(asked)}"
        said = Entry(key, "prompt", _text(asked), _time(asked.get("ts")))
        # It is ordered with its reply, but paused by its own place.
        said.held_from = reply.start, prompt.end, self.facts.now_in
        if self.facts.now_in:  # perhaps a stranger's words, which must not become rules
            said.type = "task"
        yield said
        yield Entry(
            f"{key}:{_own_id(answered)}", "reply", _text(answered), _time(answered.get("ts"))
        )


def _own_id(record: Json) -> str:
    """Older logs give every turn of a tab the same `turnId`."""
    turn = f"{record.get('turnId')}@{record.get('ts')}"
    return string(mapping(record.get("ui")).get("id")) or turn


def _is_hidden(record: Json) -> bool:
    return bool(mapping(record.get("ui")).get("hidden"))


def _text(record: Json) -> str:
    """Never the `core` copy, which has the repository's map appended."""
    shown = mapping(record.get("ui"))
    said = (s for s in objects(shown.get("segments")) if s.get("type") == "text")
    segments = (string(s.get("content") or s.get("text")) for s in said)
    return content.text_of(shown.get("content")) or "\n".join(segments)


def _time(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _was_hidden(prompt: str, log: str) -> bool:
    """Whether the log shows by now that the agent made this prompt itself."""
    prompts = (r for r in records.last_lines(log) if r.get("k") == "user")
    return next((_is_hidden(r) for r in prompts if _text(r).strip() == prompt.strip()), False)


class Empryo(Agent):
    name = "empryo"
    parser = EmpryoParser
    parser_version = 1
    records_unattended = True
    headless_flags = ("--headless",)
    root_in_projects = _SESSIONS
    tags = ("automatic-capture", name)
    runs_hooks_of = ("claude", "codex")
    hook_variables = (_PROJECT_VARIABLE,)
    hook_events: ClassVar = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "turn-end",
        "SessionEnd": "end",
    }

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        return runs("empryo", name, command)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return []

    def is_transcript(self, path: str) -> bool:
        return os.path.basename(path) == _LOG

    def recognises(self, record: Json) -> bool:
        return record.get("k") == "meta" and "v" in record

    def transcript_name(self, path: str) -> str:
        return path  # its id is only known to be unique in its project

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        """The first record comes before any refusal, so that a refused log is still recognised."""
        first = next(records.json_lines(path), None)
        if first is None:
            return
        if not offset:
            yield first
        if not self.recognises(meta := first.data or {}) or meta["v"] != 1:
            raise RecallettaError("its format has a version that is not known, so it is skipped")
        if path.stat().st_size > MAX_LOG_BYTES:
            raise RecallettaError(f"it is over {MAX_LOG_BYTES // 2**20} MiB, so it is skipped")
        yield from records.json_lines(path, offset or first.end)

    def claims(self, payload: Json, variables: Mapping[str, str]) -> bool:
        path = string(payload.get("transcript_path"))
        return bool(variables.get(_PROJECT_VARIABLE)) or f"{os.sep}{_SESSIONS}{os.sep}" in path

    def read_hook(self, payload: Json) -> hooks.HookCall | None:
        if call := super().read_hook(payload):
            call.is_unattended = call.source == "headless"
            call.is_reliable = False  # whether its model gets a hook's output is not documented
            if call.prompt and any(_was_hidden(call.prompt, log) for log in call.transcripts):
                call.prompt = ""
        return call

    def hooked_transcripts(self, call: hooks.HookCall, variables: Mapping[str, str]) -> list[str]:
        if own := list(filter(self.is_transcript, call.transcripts)):
            return own
        project = variables.get(_PROJECT_VARIABLE) or call.cwd
        is_named = project and hooks.is_plain(call.session_id)
        return [os.path.join(project, _SESSIONS, call.session_id, _LOG)] if is_named else []

    def home(self, environment: Mapping[str, str]) -> Path:
        return Path.home() / ".empryo"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [] if project else [EmpryoProfile(self.home(environment))]
