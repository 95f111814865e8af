"""Someone who types what a page says, in a scratch home with a repository and a few sessions."""

import os
import re
import sys
from contextlib import ExitStack, chdir
from functools import cached_property

import pytest

from tests.docs.terminal import Terminal
from tests.support import commands
from tests.support.machine import Machine
from tests.support.postgres import PROGRAMS, Postgres
from tests.support.providers import KEY, Provider
from tests.support.repository import Repository
from tests.support.service import Service
from tests.support.transcripts import Codex

# Commands that stay: what each prints once it is ready, and the port that the docs give it.
SERVERS = {
    r"recalletta-service run\b": (r"Listening on \S+:(\d+)\s", "4800"),
    r"recalletta ui\b": (r"127\.0\.0\.1:(\d+)/", "7890"),
    r"recalletta monitor --foreground": (r"\n", None),
}
_STAND_IN = '#!/bin/sh\necho "stand-in 99.0.0"\n'


class Reader(ExitStack):
    def __init__(self, home):
        super().__init__()
        self.machine = Machine(home)
        del self.machine.env["RECALLETTA_DATA_DIR"]
        self.machine.data = home / ".local/share/recalletta"
        self.repository = Repository(self.machine)
        self.session = None  # the transcript that a page's ids stand for
        self.secret = None  # what is typed where the terminal hides it
        self._ports = {}
        self._servers = self.enter_context(ExitStack())
        self.callback(self.machine.kill_daemon)
        (home / "bin").mkdir()
        for agent in ("claude", "codex"):
            (home / "bin" / agent).write_text(_STAND_IN)
            (home / "bin" / agent).chmod(0o755)
        self.machine.env |= {
            "PATH": os.pathsep.join(
                [str(home / "bin"), os.path.dirname(sys.executable), os.defpath]
            ),
            "RECALLETTA_PORT": "0",
            "RECALLETTA_SERVICE_PORT": "0",
            "HF_HUB_OFFLINE": "1",
        }

    def run(self, *arguments):
        """A step that is not on the page runs in the test's process, which is quicker."""
        with chdir(self.repository.root):
            commands.run(*arguments)

    def work(self):
        """The sessions that most pages speak of."""
        (self.repository.root / "src/billing").mkdir(parents=True)
        self.session = self.repository.session("Add the tax to each price")
        self.session.reply("I round half up, as the invoices do.")
        self.session.write("src/tax.py", "RATE = 0.2\nROUNDING = 'half up'\n").commit("Add tax")
        Codex(self.machine.home, self.repository.root).turn("Fix the flaky checkout test")
        self.run("import")

    @cached_property
    def service(self):
        service = self.enter_context(Service(self.machine.home.parent / "service"))
        self.secret = service.create_key("dev")
        return service

    @cached_property
    def provider(self):
        """It stands for every model provider, also where a page leaves the address out."""
        provider = self.enter_context(Provider("openai"))
        for name in ("openai", "anthropic"):
            self.run("config", "set", f"maintenance.{name}_endpoint", provider.endpoint)
        self.secret = KEY
        return provider

    @cached_property
    def postgres(self):
        if not PROGRAMS:
            pytest.skip("PostgreSQL is not installed")
        return self.enter_context(Postgres())

    def follow(self, block):
        """Type one block. Yields each command with what it printed."""
        exports, databases = "", {}
        for command in block:
            text = self._fill(command.text, databases)
            if re.match(r"# Stop the service", text):
                self._servers.close()
            elif text.startswith("export "):
                exports += f"{text}\n"
            elif not text.startswith("#"):
                yield command, self._type(exports + text)

    def _fill(self, text, databases):
        """Put real things in place of the placeholders, and let no other address through."""

        def address(found):
            if found[0].startswith("postgresql:"):
                if found[0] not in databases:
                    databases[found[0]] = self.postgres.create_database()
                return databases[found[0]]
            if "maintenance credentials" in text:
                return self.provider.endpoint
            if found[0] == "https://memory.example.com":
                return self.service.url
            if (local := re.fullmatch(r"http://127\.0\.0\.1:(\d+)(.*)", found[0])) and (
                port := self._ports.get(local[1])
            ):
                return f"http://127.0.0.1:{port}{local[2]}"
            pytest.fail(f"no server of the test's stands for {found[0]}")

        if "maintenance credentials" in text:
            assert self.provider
        assert not re.search(r"--(host|port)[ =](?!0\b)", text), "the test chooses where to listen"
        text = re.sub(r"\b[0-9a-f]{8}\b", lambda _: self.session.id, text)
        text = re.sub(r"(?<=ui-)\d+(?=\.token)", lambda port: self._ports[port[0]], text)
        text = re.sub(r"\b\w+://[^\s'\"]+", address, text)
        return text.replace("TEAMMATE", "bob")

    def _type(self, text):
        answers = {
            "[y/N]": lambda: "y",
            "[Y/n]": lambda: "y",
            "Enter for none):": lambda: "",
            "(not shown):": lambda: self.secret,
            "the present one):": lambda: self.secret,
        }
        terminal = Terminal(text, self.repository.root, self.machine.environment(), answers)
        for pattern, (ready, port) in SERVERS.items():
            if re.search(pattern, text):
                self._servers.callback(terminal.close)
                found = terminal.wait_for(ready)
                if port:
                    self._ports[port] = found[1]
                return terminal.screen
        try:
            status = terminal.finish()
        finally:
            terminal.close()
        assert status == 0 and "Traceback" not in terminal.screen, f"$ {text}\n{terminal.screen}"
        return terminal.screen
