"""Empryo."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta.agents.base import Agent, Event, Parser, UnknownRecord, runs
from recalletta.agents.empryo_profile import EmpryoProfile
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.model import Json


class EmpryoParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        raise UnknownRecord


class Empryo(Agent):
    name = "empryo"
    parser = EmpryoParser
    parser_version = 1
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
        return False

    def recognises(self, record: Json) -> bool:
        return False

    def home(self, environment: Mapping[str, str]) -> Path:
        return Path.home() / ".empryo"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [] if project else [EmpryoProfile(self.home(environment))]
