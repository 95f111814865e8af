"""opencode."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta.agents import hooks
from recalletta.agents.base import Agent, Event, Parser, UnknownRecord, home_folder, runs
from recalletta.agents.opencode_profile import OpencodeProfile
from recalletta.agents.records import Record
from recalletta.agents.settings import Profile
from recalletta.model import Json


class OpencodeParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        raise UnknownRecord


class Opencode(Agent):
    name = "opencode"
    parser = OpencodeParser
    parser_version = 1
    home_variable = "XDG_CONFIG_HOME"
    hook_events: ClassVar = hooks.COMMON_EVENTS

    def is_process(self, name: str, command: Sequence[str]) -> bool:
        return runs("opencode", name, command)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return []

    def is_transcript(self, path: str) -> bool:
        return False

    def recognises(self, record: Json) -> bool:
        return False

    def home(self, environment: Mapping[str, str]) -> Path:
        return home_folder(environment, self.home_variable, ".config") / "opencode"

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [OpencodeProfile(self.home(environment), project)]
