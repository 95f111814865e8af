"""Cursor, the editor and its CLI."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta.agents import content, hooks, records
from recalletta.agents.base import Agent, Entry, Event, Parser, UnknownRecord, runs
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.cursor_profile import CursorProfile
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.model import Json
from recalletta.text import without_ours, without_tagged

_VERSION_VARIABLE = "CURSOR_VERSION"
_TRANSCRIPTS = "agent-transcripts"
_ADDED_SPANS = ("timestamp", "attached_files", "user_info", "system_reminder", "rules")
_EDITORS = ("Write", "StrReplace", "Edit", "MultiEdit", "Delete")
_ROLE_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?(user|assistant):", re.MULTILINE)


class CursorParser(Parser):
    """The lines have no id, time, folder or tool output. The path names the session."""

    def feed(self, record: Record) -> Iterator[Event]:
        data, facts = record.data or {}, self.facts
        if (role := data.get("role")) not in ("user", "assistant"):
            if data.get("type") != "turn_ended":
                raise UnknownRecord
            return
        facts.session_id = self.path.stem
        if self.path.parent.name == "subagents":
            facts.parent, facts.relation = self.path.parent.parent.name, "subagent"
        number = self.memory["messages"] = self.memory.get("messages", 0) + 1
        blocks = mapping(data.get("message")).get("content")
        text = content.text_of(blocks)
        if role == "user":
            yield Entry(str(number), "task" if facts.parent else "prompt", _typed(text), None)
            return
        yield Entry(str(number), "reply", text, None)
        for index, block in enumerate(objects(blocks)):
            if block.get("type") == "tool_use":
                tool = string(block.get("name"))
                names = {"path": "file_path"} if tool in ("Read", *_EDITORS) else {}
                arguments = content.renamed(block.get("input"), names)
                yield content.call(f"{number}:{index}", None, tool, arguments, tool in _EDITORS)


def _typed(text: str) -> str:
    text = without_ours(text)
    if "<user_query>" not in text:
        text = without_tagged(text, _ADDED_SPANS)
    return content.inside(text, "user_query")


def _text_records(path: Path) -> Iterator[Record]:
    """The older form: text in which a line that starts with a role starts a message."""
    data = records.whole(path)
    starts = list(_ROLE_LINE.finditer(data))
    for start, end in zip(starts, [*(s.start() for s in starts[1:]), len(data)], strict=False):
        text = data[start.end() : end].decode(errors="replace").replace("\r\n", "\n").strip()
        yield Record(start.start(), end, {"role": start[1].decode(), "message": {"content": text}})


class Cursor(Agent):
    name = "cursor"
    parser = CursorParser
    parser_version = 1
    has_times = False
    runs_hooks_of = ("claude",)
    hook_variables = (_VERSION_VARIABLE,)
    shell_variable = "CURSOR_AGENT"
    has_editor = True
    headless_flags = ("-p", "--print")
    program = "cursor-agent"
    prompt_arguments = ()  # and no way to reopen: the CLI need not know the editor's sessions
    instruction_files = (("AGENTS.md",),)
    rule_files = (".cursorrules", ".cursor/rules/")
    hook_events: ClassVar = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "stop": "turn-end",
        "preCompact": "pre-compact",
        "sessionEnd": "end",
    }

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        packaged = any("/cursor-agent/versions/" in word for word in command[:3])
        is_cli = packaged and any(runs(p, name, command) for p in ("index", "agent"))
        return is_cli or any(runs(p, name, command) for p in (self.program, "cursor", "Cursor"))

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return [self.home(environment) / "projects"]

    def is_transcript(self, path: str) -> bool:
        return f"{os.sep}{_TRANSCRIPTS}{os.sep}" in path and path.lower().endswith(
            (".jsonl", ".txt")
        )

    def recognises(self, record: Json) -> bool:
        return "role" in record and "content" in mapping(record.get("message"))

    def is_filed_under(self, path: Path, folder: str) -> bool:
        slug = re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")
        return f"{os.sep}{slug}{os.sep}{_TRANSCRIPTS}{os.sep}" in str(path)

    def is_document(self, path: Path) -> bool:
        return path.suffix.lower() == ".txt"

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        return _text_records(path) if self.is_document(path) else records.json_lines(path, offset)

    def claims(self, payload: Json, variables: Mapping[str, str]) -> bool:
        return bool(variables.get(_VERSION_VARIABLE) or payload.get("cursor_version"))

    def read_hook(self, payload: Json) -> hooks.HookCall | None:
        """Claude's hooks, when Cursor runs them, may be told of events by Claude's names."""
        if call := hooks.read_common({**hooks.COMMON_EVENTS, **self.hook_events}, payload):
            call.session_id = string(payload.get("conversation_id")) or call.session_id
            call.folders = content.texts(payload.get("workspace_roots") or call.cwd)
            call.cwd = next(iter(call.folders), "")
            call.is_reliable = call.kind != "prompt"
            is_first_stop = payload.get("status") == "completed" and not payload.get("loop_count")
            call.takes_follow_up = call.kind == "turn-end" and is_first_stop
        return call

    def hooked_transcripts(self, call: hooks.HookCall, variables: Mapping[str, str]) -> list[str]:
        own = [path for path in call.transcripts if self.is_transcript(path)]
        children = [os.path.join(os.path.dirname(path), "subagents") for path in own]
        return [*own, *filter(os.path.isdir, children)]

    def answer_hook(self, call: hooks.HookCall, context: str) -> Json:
        if call.kind == "turn-end":
            return {"followup_message": context}
        return {"additional_context": context} | (
            {"continue": True} if call.kind == "prompt" else {}
        )

    def home(self, environment: Mapping[str, str]) -> Path:
        return Path.home() / ".cursor"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [CursorProfile(self.home(environment), project)]
