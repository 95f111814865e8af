import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recalletta import cli
from recalletta.agents import AGENTS

FOLDERS = (".claude", ".codex", ".gemini")


class User:
    """Runs commands in this process. The machine has the folders of Claude, Codex and Gemini."""

    def __init__(self, home):
        self.home = home

    def run(self, *arguments, code=0):
        done = CliRunner().invoke(cli.build_app(arguments[0]), arguments, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--json", code=code).stdout)

    def init(self, *flags, code=0):
        return self.json("init", "--yes", "--no-import", "--no-monitor", *flags, code=code)

    def uninstall(self, *flags, code=0):
        return self.json("init", "--yes", "--uninstall", *flags, code=code)

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content, indent=2) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return json.loads((self.home / name).read_bytes())

    def files(self):
        """Everything in HOME but our data: its mode, and its bytes or where it links to."""
        return {
            str(path.relative_to(self.home)): (path.lstat().st_mode, _content(path))
            for path in self.home.rglob("*")
            if not path.is_relative_to(self.home / "data")
        }

    def has_only(self, *agents):
        """These agents' programs are on PATH, and none has been started yet."""
        for name in FOLDERS:
            (self.home / name).rmdir()
        for name in agents:
            self.program(AGENTS[name].program or name, "")

    def program(self, name, source):
        """Put a Python script on PATH."""
        path = self.home.parent / "bin" / name
        path.write_text(f"#!{sys.executable}\n{source}\n")
        path.chmod(0o755)


def _content(path):
    return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()


@pytest.fixture
def user(home, machine, monkeypatch):
    (programs := home.parent / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    # Without the system's folders, so that no real agent or service manager is found.
    monkeypatch.setenv("PATH", os.pathsep.join([str(programs), str(Path(sys.executable).parent)]))
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(machine.data))
    for name in FOLDERS:
        (home / name).mkdir()
    return User(home)
