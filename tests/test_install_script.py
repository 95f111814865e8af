"""`scripts/install` starts a monitor that captures the agents that the user has."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from recalletta.agents import AGENTS
from tests.support.machine import eventually
from tests.support.transcripts import Claude, Gemini

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[1] / "scripts/install"


@pytest.fixture
def install(machine, tmp_path):
    """Run a copy of the script whose `.venv` is this one, with a `make-venv` that does nothing."""
    root = tmp_path / "a checkout"
    (root / "scripts").mkdir(parents=True)
    (root / ".venv").symlink_to(sys.prefix)
    (root / "scripts/make-venv").touch(mode=0o755)
    (root / "scripts/make-venv").write_text("#!/bin/sh\n")
    script = shutil.copy(SCRIPT, root / "scripts")

    def run(*arguments):
        done = subprocess.run(
            [script, *arguments],
            capture_output=True,
            text=True,
            cwd=machine.home,
            env=machine.environment(),
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_it_captures_an_installed_agent_and_one_that_is_installed_later(install, home, machine):
    Claude(home, home).prompt("left for import")
    assert "claude" in install()
    Claude(home, home).prompt("from claude")
    Gemini(home, home).prompt("from gemini")
    eventually(lambda: sorted(machine.stored()) == ["from claude", "from gemini"])
    assert machine.json("status")["warnings"] == []


def test_it_adds_every_agent_to_a_monitor_that_already_runs(install, home, machine):
    pid = machine.json("monitor")["pid"]
    result = json.loads(install("--json"))
    assert (result["pid"], sorted(result["watching"])) == (pid, sorted(AGENTS))
    Claude(home, home).prompt("from claude")
    eventually(lambda: machine.stored() == ["from claude"])


def test_it_watches_only_the_agents_that_are_named_and_can_stop(install, machine):
    assert json.loads(install("--json", "claude", "gemini"))["watching"] == ["claude", "gemini"]
    assert json.loads(install("--stop", "--json"))["stopped"]
    assert machine.daemons() == []
