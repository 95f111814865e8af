"""Antigravity's CLI, `agy`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta.agents.antigravity_profile import AntigravityProfile
from recalletta.agents.base import Agent, Event, Parser, UnknownRecord, runs
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.model import Json


class AntigravityParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        raise UnknownRecord


class Antigravity(Agent):
    name = "antigravity"
    parser = AntigravityParser
    parser_version = 1
    program = "agy"
    names_event_in_command = True
    hook_events: ClassVar = {"PreInvocation": "prompt", "Stop": "turn-end"}

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        return runs("agy", name, command)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return []

    def is_transcript(self, path: str) -> bool:
        return False

    def recognises(self, record: Json) -> bool:
        return False

    def home(self, environment: Mapping[str, str]) -> Path:
        return Path.home() / ".gemini" / "config"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [AntigravityProfile(self.home(environment), project)]
