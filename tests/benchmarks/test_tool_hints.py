import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.transcripts import Claude, Codex

ERROR = "ModuleNotFoundError: No module named 'yaml'"


@pytest.mark.slow
def test_the_replay_hints_once_and_only_from_earlier_sessions(home):
    for day, writer in enumerate((Codex, Claude), 1):
        session = writer(home, home, at=f"2026-01-0{day}T10:00:00.000Z").prompt("Load the prices")
        session.shell("python load.py", ERROR, failed=True)
        session.shell("python load.py", ERROR, failed=True)
        session.shell("pip install pyyaml", "Installed").shell("python load.py", "Loaded")
    command = [sys.executable, "-m", "tests.benchmarks.tool_hints", str(home), "--show", "5"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert "8 calls in 2 sessions" in printed
    assert "both: 1 hints, on 12.50% of calls, in 1 sessions (50.0%)" in printed
    assert "claude 2026-01-02" in printed
    assert "> The same command passed after running `pip install pyyaml`." in printed
