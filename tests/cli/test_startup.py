"""A command in a process of its own loads only what it uses, since imports are most of its time."""

import subprocess
import sys

import pytest

from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

LIBRARIES = {"git", "httpx", "keyring", "mcp", "rich", "tenacity", "tomlkit", "watchdog"}
OWN = {"actions.forget", "agents.claude.parser", "history.working_commands"}


@pytest.mark.parametrize(
    ("arguments", "printed", "unused"),
    [
        (["search", "walrus"], "walrus", {"re2", "recalletta.rules", "recalletta.headlines"}),
        (["kb", "add", "--global", "zoo.md", "Feed it."], "zoo.md", {"recalletta.search.engine"}),
        (["correct", "--global", "Never feed the walrus."], "walrus", {"tantivy"}),
    ],
    ids=["search", "kb add", "correct"],
)
def test_a_command_loads_no_slow_module_that_it_does_not_use(
    home, machine, arguments, printed, unused
):
    alone = {"RECALLETTA_NO_DAEMON": "1"}
    Claude(home, home).prompt("Feed the walrus").reply("Done.")
    machine.run("import", env=alone)
    command = [sys.executable, "-v", *machine.command("recalletta"), *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=home, env=machine.environment(alone)
    )
    # `-X importtime` would leave out the modules that `importlib.import_module` loads.
    lines = done.stderr.splitlines()
    loaded = {line.split("'")[1] for line in lines if line.startswith("import '")}
    assert printed in done.stdout
    assert "recalletta.store.database" in loaded
    unwanted = loaded & {*LIBRARIES, *unused, *(f"recalletta.{name}" for name in OWN)}
    assert not unwanted
