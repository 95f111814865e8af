"""The campaign in short, and proof that its checks can fail."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from recalletta.search.index import Index
from recalletta.store.sqlite import compress_text
from tests.faults import audit, rig, soak
from tests.support.transcripts import Claude

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]  # ten times a quiet run


@pytest.fixture
def campaign(tmp_path):
    if reason := rig.obstacle():
        pytest.skip(reason)

    def run(*options):
        command = [sys.executable, "-m", "tests.faults.campaign", *map(str, options)]
        environment = {"TMPDIR": str(tmp_path)}
        return subprocess.run(
            command, cwd=rig.PROJECT, env=environment, capture_output=True, text=True
        )

    return run


def test_kills_amid_other_faults_lose_nothing_double_nothing_and_leak_nothing(campaign):
    done = campaign("--kills", 12, "--rounds", 2)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\n12 kills" in done.stdout and "damaged store: 1" in done.stdout


def test_the_campaign_fails_if_the_position_commits_before_the_messages(campaign):
    done = campaign("--kills", 120, "--rounds", 20, "--patch", "position_first")
    assert done.returncode == 1, done.stdout + done.stderr
    for place in ("store", "index", "service"):
        assert re.search(rf"^{place}: [1-9]\d* lost", done.stdout, re.MULTILINE), done.stdout


def test_a_secret_is_found_in_compressed_text_and_in_terms(home, machine, memory, tmp_path):
    memory.take(Claude(home, home).turn("an unredacted xcanaryx " + "word " * 50))
    Index().update(memory.store)
    assert [*audit.secrets_in_terms(machine)]
    assert [*audit.secrets_in_tables(machine.data / "store.db")]

    (folder := tmp_path / "rig").mkdir()
    (folder / "log").write_bytes(packed := b"before" + compress_text(f"{[*range(500)]} canary"))
    assert b"canary" not in packed
    assert [*audit.secrets_in_files(SimpleNamespace(folder=folder, machine=machine))]

    with closing(sqlite3.connect(tmp_path / "terms.db")) as db, db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (text, content = '')")
        db.execute("INSERT INTO words VALUES ('canal canary')")
    assert [*audit.secrets_in_tables(tmp_path / "terms.db")] == [
        "secret: in the table words of terms.db"
    ]


def test_a_doubled_message_is_found(home, machine, memory):
    memory.take(transcript := Claude(home, home).prompt("m0000001").prompt("m0000001"))
    memory.take(other := Claude(home, home).prompt("m0000001"))
    Index().update(memory.store)
    sessions = [
        SimpleNamespace(transcript=t, path=t.path, route="", messages=[("prompt", "m0000001")])
        for t in (transcript, other)
    ]
    (found,) = audit.store(machine, sessions)
    assert found.startswith("store: 0 lost and 1 doubled")
    assert ["1 doubled" in line for line in audit.index(machine, sessions)] == [True, True]


def test_the_soak_tells_a_leak_from_a_warm_up():
    def verdicts(growth):
        levels = {
            "memory, MiB": 80,
            "descriptors": 30,
            "threads": 12,
            "children": 0,
            "WAL, MiB": 16,
        }
        samples = [{name: at + growth(n) for name, at in levels.items()} for n in range(100)]
        return {is_flat for *_, is_flat in soak.judge(samples)}

    assert verdicts(lambda n: min(0, n - 15)) == {True}
    assert verdicts(lambda n: n / 10) == {False}
