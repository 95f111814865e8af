"""Cursor, the editor and its CLI."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta.agents.base import Agent, Event, Parser, UnknownRecord, runs
from recalletta.agents.cursor_profile import CursorProfile
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.model import Json


class CursorParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        raise UnknownRecord


class Cursor(Agent):
    name = "cursor"
    parser = CursorParser
    parser_version = 1
    program = "cursor-agent"
    hook_events: ClassVar = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "stop": "turn-end",
        "preCompact": "pre-compact",
        "sessionEnd": "end",
    }

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        return runs("cursor-agent", name, command)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return []

    def is_transcript(self, path: str) -> bool:
        return False

    def recognises(self, record: Json) -> bool:
        return False

    def home(self, environment: Mapping[str, str]) -> Path:
        return Path.home() / ".cursor"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [CursorProfile(self.home(environment), project)]
