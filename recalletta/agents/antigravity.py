"""Antigravity's CLI, `agy`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta import times
from recalletta.agents import content, hooks, records
from recalletta.agents.antigravity_profile import AntigravityProfile
from recalletta.agents.base import Agent, Entry, Event, Parser, UnknownRecord, runs
from recalletta.agents.content import objects, string
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.model import Json

_FULL, _SHORTENED = "transcript_full.jsonl", "transcript.jsonl"
_LOGS = os.path.join(".system_generated", "logs")
_EDITORS = ("write_to_file", "replace_file_content", "multi_replace_file_content")
_ARGUMENTS = {"CommandLine": "command", "TargetFile": "file_path", "AbsolutePath": "file_path"}
_REMEMBERED_CALLS = 64


class AntigravityParser(Parser):
    """The lines have no id and no folder. The path names the session."""

    def feed(self, record: Record) -> Iterator[Event]:
        data, memory = record.data or {}, self.memory
        if not string(data.get("source")):
            raise UnknownRecord
        self.facts.session_id = _conversation(str(self.path))
        stamp, text = data.get("created_at"), content.text_of(data.get("content"))
        key, at = content.position_key(memory, stamp), times.from_iso(stamp)
        if _is_prompt(data):
            yield Entry(key, "prompt", _typed(data), at)
        elif data["source"] == "MODEL" and data.get("type") == "PLANNER_RESPONSE":
            yield Entry(key, "reply", text, at)
            calls = objects(data.get("tool_calls"))
            memory["tools"] = [string(call.get("name")) for call in calls[:_REMEMBERED_CALLS]]
            memory["calls"] = [f"call:{key}:{number}" for number in range(len(memory["tools"]))]
            for number, call in enumerate(calls):
                tool = string(call.get("name"))
                arguments = content.renamed(call.get("args"), _ARGUMENTS)
                yield content.call(f"{key}:{number}", at, tool, arguments, tool in _EDITORS)
        elif data["source"] == "MODEL":  # results come in the order of their calls
            called = memory["tools"].pop(0) if memory.get("tools") else None
            result = content.output(key, at, called, text, data.get("status") == "ERROR")
            result.answers = memory["calls"].pop(0) if memory.get("calls") else ""
            yield result


def _is_prompt(record: Json) -> bool:
    return (record.get("source"), record.get("type")) == ("USER_EXPLICIT", "USER_INPUT")


def _typed(record: Json) -> str:
    return content.inside(content.text_of(record.get("content")), "USER_REQUEST")


def _conversation(path: str) -> str:
    above, is_in_place, _ = path.rpartition(os.sep + _LOGS)
    return os.path.basename(above if is_in_place else os.path.dirname(path))


def _unanswered(transcripts: Sequence[str]) -> str:
    """The prompt of the turn that is opening, if it has been written by now."""
    for record in (record for path in transcripts for record in records.last_lines(path)):
        if _is_prompt(record):
            return _typed(record)
        if record.get("source") == "MODEL":
            break
    return ""


class Antigravity(Agent):
    name = "antigravity"
    parser = AntigravityParser
    shell_variable = "ANTIGRAVITY_AGENT"
    parser_version = 1
    program = "agy"
    headless_flags = ("-p", "--print", "--prompt")
    names_event_in_command = True
    hook_events: ClassVar = {"PreInvocation": "prompt", "Stop": "turn-end"}

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        return runs(self.program, name, command)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return [Path.home() / ".gemini" / "antigravity-cli" / "brain"]

    def is_transcript(self, path: str) -> bool:
        return os.path.basename(path) in (_FULL, _SHORTENED) and not self.is_superseded(path)

    def is_superseded(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name == _SHORTENED and Path(folder, _FULL).exists()

    def recognises(self, record: Json) -> bool:
        return {"source", "type", "created_at"} <= record.keys()

    def transcript_name(self, path: str) -> str:
        return f"{_conversation(path)}/{os.path.basename(path)}"

    def read_hook(self, payload: Json) -> hooks.HookCall | None:
        """`PreInvocation` precedes every request to the model. Only the first of a turn counts."""
        call = super().read_hook(payload)
        if not call or (call.kind == "prompt" and payload.get("invocationNum")):
            return None
        call.session_id = string(payload.get("conversationId"))
        call.folders = content.texts(payload.get("workspacePaths"))
        call.cwd = next(iter(call.folders), "")
        if path := string(payload.get("transcriptPath")):
            both = (os.path.join(os.path.dirname(path), name) for name in (_FULL, _SHORTENED))
            call.transcripts = list(filter(self.is_transcript, both))
        if call.kind == "prompt":
            said = content.inside(string(payload.get("lastUserInput")), "USER_REQUEST")
            call.prompt, call.may_be_start = said or _unanswered(call.transcripts), True
        return call

    def answer_hook(self, call: hooks.HookCall, context: str) -> Json:
        return {"injectSteps": [{"ephemeralMessage": context}]}

    def home(self, environment: Mapping[str, str]) -> Path:
        return Path.home() / ".gemini" / "config"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [AntigravityProfile(self.home(environment), project)]
