"""The examples run as their readers would run them."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_tour_shows_a_captured_session_and_leaves_nothing_behind(home, tmp_path):
    scratch = tmp_path.resolve() / "scratch"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "RECALLETTA_DATA_DIR": str(home / "data")}
    done = subprocess.run(
        [sys.executable, EXAMPLES / "tour.py"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")

    context, _, search = done.stdout.partition("<recalletta>")[2].partition("</recalletta>")
    assert "Asked: Users of the auth module" in context
    assert "Ended: The token's lifetime" in context
    assert "Edited: auth.py" in context
    assert "claude · shop" in search

    assert [*scratch.iterdir(), *home.iterdir()] == []
    folders = [process.info["cwd"] or "" for process in psutil.process_iter(["cwd"])]
    assert [folder for folder in folders if folder.startswith(str(scratch))] == []
