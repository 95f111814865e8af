"""People with a HOME and a store each, whose commands run in the test's own process."""

from contextlib import contextmanager

import pytest

from recalletta import config
from recalletta.capture import refresh_derived
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.search.index import Index
from tests.support import commands
from tests.support.machine import Machine
from tests.support.memory import Memory


class Person(Machine):
    def __init__(self, home, monkeypatch):
        super().__init__(home)
        self._monkeypatch, self.cwd = monkeypatch, self.home

    def _enter(self):
        for name, value in self.env.items():
            self._monkeypatch.setenv(name, value)
        self._monkeypatch.chdir(self.cwd)

    def clone(self, name="shop", **options):
        self.cwd = self.repository(name, **options)
        return self

    @contextmanager
    def memory(self):
        self._enter()
        memory = Memory()
        with memory.store:
            yield memory
            refresh_derived.refresh(memory.store, config.load(), memory.index, 30)

    def keep(self, transcript):
        """Returns our id for the session."""
        with self.memory() as memory:
            memory.take(transcript)
            return self.sql(
                "SELECT id FROM sessions WHERE session_id = ? AND owner IS NULL", transcript.id
            )[0][0]

    def says(self, *arguments, **options):
        self._enter()
        return commands.run(*arguments, **options).output

    def data_of(self, *arguments):
        self._enter()
        return commands.data(*arguments)

    def refused(self, *arguments):
        self._enter()
        return commands.refused(*arguments)

    def tool(self, name, **arguments):
        self._enter()
        return (
            ToolDispatcher(Caller(str(self.cwd)), Index())
            .call_tool(TOOLS[name], arguments, {})
            .text
        )

    def rules(self):
        return {(r["text"], r["status"], r["author"]) for r in self.data_of("list")}

    def rule(self, word):
        return next(rule["id"] for rule in self.data_of("list") if word in rule["text"])


@pytest.fixture
def person(tmp_path, monkeypatch):
    monkeypatch.setenv("RECALLETTA_NO_DAEMON", "1")
    return lambda name: Person(tmp_path.resolve() / name, monkeypatch)
