"""What a killed process was writing does not stay for ever."""

import os
import subprocess
import sys

import pytest

from tests.support.machine import eventually

WRITES = (
    "from recalletta import credentials; credentials.save('service', 'rcl_key')",
    "from recalletta import agents; from recalletta.capture import spool;"
    "spool.add(agents.DEFAULT, '/a.jsonl')",
    "from recalletta import hook; hook._save_unanswered(b'claude\\0\\0{}')",
)


@pytest.mark.usefixtures("memory")
@pytest.mark.slow
def test_the_daemon_removes_old_drafts_and_spares_one_in_use(machine):
    def killed_in(write):
        before = {*machine.data.rglob("*")}
        dying = "import os; os.replace = lambda *_: os._exit(9);"
        assert subprocess.run([sys.executable, "-c", dying + write]).returncode == 9
        (draft,) = (path for path in {*machine.data.rglob("*")} - before if path.is_file())
        return draft

    old, recent = [killed_in(write) for write in WRITES], killed_in(WRITES[0])
    for draft in old:
        os.utime(draft, (0, 0))
    machine.run("daemon", "start")
    eventually(lambda: not any(draft.exists() for draft in old))
    assert recent.exists()
