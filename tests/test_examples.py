"""The examples run as their readers would run them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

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
    assert "user: Users of the auth module" in context
    assert "agent: The token's lifetime" in context
    assert "Uncommitted: M auth.py" in context
    assert "claude · shop" in search

    assert [*scratch.iterdir(), *home.iterdir()] == []
    folders = [process.info["cwd"] or "" for process in psutil.process_iter(["cwd"])]
    assert [folder for folder in folders if folder.startswith(str(scratch))] == []


def test_the_adapter_stores_a_chat_once_however_often_it_runs(machine):
    shop = machine.repository()
    chat = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where do wombats sleep?"},
        {"role": "assistant", "content": "In burrows."},
    ]
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, EXAMPLES / "adapter.py", "my-agent", "s7"],
            input=json.dumps(chat),
            env=machine.environment(),
            cwd=shop,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert machine.found("wombats", "-r", "acme/shop") == ["s7"]
    assert machine.texts("s7") == ["Where do wombats sleep?", "In burrows."]
