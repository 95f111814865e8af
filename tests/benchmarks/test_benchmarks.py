"""The benchmarks still run, on histories too small to measure anything."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.postgres import PROGRAMS

pytestmark = pytest.mark.slow


def benchmark(name, *arguments):
    command = [sys.executable, Path(__file__).with_name(name), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_capture_finds_every_session_and_keeps_its_history_for_the_next_run(home, tmp_path):
    history = ["--history", tmp_path / "history"]
    done = benchmark("capture.py", "--sessions=6", *history)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"Found first by (\w+) +6 of 6", done.stdout) == ["word", "tool_word"]
    assert 10 < int(re.search(r"Import peak memory +(\d+) MiB", done.stdout)[1]) < 200
    assert list(home.iterdir()) == []

    other = benchmark("capture.py", "--sessions=7", *history)
    assert other.returncode == 1
    assert "holds the history for --sessions 6 --seed 1" in other.stderr


def test_hooks_are_timed_and_no_daemon_is_left(home):
    done = benchmark(
        "hooks.py", "--sessions=6", "--runs=2", "--files=5", "--idle=0.1", "--busy=0.1"
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"Start, large repository .* injected in [12] of 2", done.stdout)
    assert "In time, under load" in done.stdout and "Slowest hook under faults" in done.stdout


def test_a_team_loses_nothing_to_a_killed_process_or_a_crashed_database(home):
    if not PROGRAMS:
        pytest.skip("PostgreSQL is not installed")
    size = "--users=2", "--sessions=24", "--turns=1", "--samples=2", "--idle=0.1"
    command = [sys.executable, "-m", "tests.benchmarks.team", *size]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout + done.stderr
    assert "error 503" in done.stdout
    compared = re.findall(r"(\d+) messages, 0 lost, 0 doubled", done.stdout)
    on_service, on_clients = map(int, compared)
    assert on_service == 24 * 4
    assert on_clients > 2 * on_service  # on both of a user's machines, and some on a teammate's


def test_speed_runs_without_its_peer(home):
    done = benchmark("speed.py", "--sessions=1", "--appends=1")
    assert done.returncode == 0, done.stderr
    assert re.search(r"Line 51 searchable +\d", done.stdout)
    assert re.search(r"Search, whole process +\d", done.stdout)
