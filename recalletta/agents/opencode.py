"""opencode."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from recalletta.agents import content, hooks
from recalletta.agents import opencode_database as database
from recalletta.agents.base import (
    Agent,
    Entry,
    Event,
    Parser,
    Status,
    UnknownRecord,
    home_folder,
    runs,
)
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.opencode_profile import OpencodeProfile
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.errors import RecallettaError
from recalletta.model import Json

_DATA_VARIABLE = "XDG_DATA_HOME"
_FILE_VARIABLE = "OPENCODE_DB"
_SESSION = re.compile(r"ses_\w+")
_DATABASE = re.compile(r"opencode(-[\w.-]+)?\.db")  # one for each release channel
_EDITORS = ("edit", "multiedit", "write")


class OpencodeParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        if data.get("type") == "session":
            self._header(data)
        elif data.get("type") == "message":
            yield from self._own(data)
        else:
            raise UnknownRecord

    def _header(self, header: Json) -> None:
        facts = self.facts
        facts.session_id, facts.now_in = self.path.name, string(header.get("folder"))
        facts.cwd, facts.started_at = facts.cwd or facts.now_in, int(header["created"])
        if parent := string(header.get("parent")):
            facts.parent, facts.relation = parent, "subagent"
        elif original := string(header.get("forked_from")):
            facts.parent, facts.relation = original, "fork"

    def _own(self, message: Json) -> Iterator[Entry]:
        """A fork begins with copies, older than itself. They are their first session's."""
        facts = self.facts
        is_older = message["created"] < (facts.started_at or 0) and not message.get("is_backdated")
        for entry in self._entries(message):
            if facts.relation == "fork" and is_older:
                facts.forked_at = max(facts.forked_at or 0, entry.at or 0)
            else:
                yield entry

    def _entries(self, message: Json) -> Iterator[Entry]:
        """Keys are made of times, since those are the same in a fork and ids are not."""
        info, parts = mapping(message.get("info")), objects(message.get("parts"))
        created = int(message["created"])
        key = f"{created}.{message.get('tie')}"
        if info.get("role") == "user":
            text = "\n".join(_unquoted(text) for text in map(_said, parts) if text)
            if text:
                is_delegated = self.facts.relation == "subagent"
                yield Entry(key, "task" if is_delegated else "prompt", text, created)
        elif info.get("role") != "assistant":
            raise UnknownRecord
        elif info.get("summary") is not True:
            for number, part in enumerate(parts):
                if text := _said(part):
                    yield Entry(f"{key}:{number}", "reply", text, _time(part, "end") or created)
                elif part.get("type") == "tool":
                    yield from _tool_entries(f"{key}:{number}", part, created)


def _said(part: Json) -> str:
    is_said = part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    return string(part.get("text")) if is_said else ""


def _unquoted(text: str) -> str:
    """`opencode run` puts quotes around an argument that has spaces."""
    inner = text[1:-1]
    is_quoted = text == f'"{inner}"' and " " in inner and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else text


def _time(holder: Json, which: str) -> int | None:
    at = mapping(holder.get("time")).get(which)
    return at if isinstance(at, int) else None


def _tool_entries(key: str, part: Json, created: int) -> Iterator[Entry]:
    state, tool = mapping(part.get("state")), string(part.get("tool"))
    status, at = state.get("status"), _time(state, "start") or created
    if status != "pending":
        yield content.call(key, at, tool, state.get("input"), tool in _EDITORS)
    if status in ("completed", "error"):
        text = string(state.get("output") or state.get("error"))
        failed = status == "error" or bool(mapping(state.get("metadata")).get("exit"))
        yield content.output(key, _time(state, "end") or at, tool, text, failed)


def _is_database(path: str) -> bool:
    name, chosen = map(os.path.basename, (path, os.environ.get(_FILE_VARIABLE, "")))
    return bool(_DATABASE.fullmatch(name) or (chosen and name == chosen))


def _data_folder(environment: Mapping[str, str]) -> Path:
    return home_folder(environment, _DATA_VARIABLE, ".local/share") / "opencode"


class Opencode(Agent):
    name = "opencode"
    is_woken_by_waiter = True
    headless_flags = ("run",)
    parser = OpencodeParser
    shell_variable = "OPENCODE"
    parser_version = 1
    forks_by_copying = True
    shares_files = True
    hook_variables = (_DATA_VARIABLE, _FILE_VARIABLE)
    home_variable = "XDG_CONFIG_HOME"
    prompt_arguments = ("--prompt",)
    resume_arguments = ("--session",)
    instruction_files = (("AGENTS.md", "CLAUDE.md"),)
    hook_events: ClassVar = hooks.COMMON_EVENTS

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        return runs("opencode", name, command)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        usual, chosen = _data_folder(environment), environment.get(_FILE_VARIABLE)
        return list(dict.fromkeys([usual, (usual / chosen).parent if chosen else usual]))

    def is_transcript(self, path: str) -> bool:
        """A hook may name a session in a file of any name."""
        file, name = os.path.split(path)
        is_session = _is_database(file) or (_SESSION.fullmatch(name) and not os.path.isdir(file))
        return bool(is_session) or _is_database(path.removesuffix("-wal"))

    def recognises(self, record: Json) -> bool:
        return record.get("type") == "session" and "forked_from" in record

    def status(self, path: str) -> Status | None:
        """A database counts as a transcript itself only while it cannot be read, to be reported."""
        if not os.path.isfile(path):
            return database.status(path)
        return dict(self.held_in(path, just_written=True)).get(path)

    def held_in(self, file: str, *, just_written: bool = False) -> Iterator[tuple[str, Status]]:
        file = file.removesuffix("-wal") if just_written else file
        if not file.endswith("-wal") and (whole := super().status(file)) and whole.size:
            try:
                yield from database.transcripts(file, just_written=just_written)
            except OSError:
                yield file, whole

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        if path.is_file():
            raise RecallettaError("it is damaged, busy, or not in a format that is known")
        return database.read(path, offset)

    def read_hook(self, payload: Json) -> hooks.HookCall | None:
        if call := super().read_hook(payload):
            call.prompt = _unquoted(call.prompt)
            call.is_reliable = call.kind != "start"  # it goes to the system prompt, never stored
        return call

    def hooked_transcripts(self, call: hooks.HookCall, variables: Mapping[str, str]) -> list[str]:
        if not hooks.is_plain(call.session_id):
            return []
        root, chosen = _data_folder(variables), variables.get(_FILE_VARIABLE)
        if chosen == ":memory:":
            return []
        files = (
            [root / chosen] if chosen else [f for f in root.glob("*.db") if _is_database(f.name)]
        )
        paths = [str(file / call.session_id) for file in files or [root / "opencode.db"]]
        for path in list(paths) if call.kind in ("turn-end", "end") else ():
            with suppress(OSError):
                paths += database.subagents(path)
        return paths

    def home(self, environment: Mapping[str, str]) -> Path:
        return home_folder(environment, self.home_variable, ".config") / "opencode"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [OpencodeProfile(self.home(environment), project)]
