"""The benchmark on preferences counts what it says, on data small enough to count by hand."""

import gzip
import json

import pytest

from tests.benchmarks.test_benchmarks import benchmark
from tests.benchmarks.test_quality import session


@pytest.mark.slow
def test_a_preference_counts_only_if_a_candidate_says_it_and_quotes_its_session(home, tmp_path):
    said = "commit the cart, then merge with a squash commit"
    sessions = [session("shop", f"s{day}", day, ("user", said)) for day in (1, 2, 3)]
    sessions.append(session("shop", "s4", 4, ("user", "Never deploy on a Friday")))
    labels = [
        {"session": "s1", "quote": said, "rule": "Squash when merging."},
        {"session": "s1", "quote": said, "rule": "The same candidate does not count twice."},
        {"session": "s2", "quote": "never deploy on a friday", "rule": "From another session."},
    ]
    lines = "".join(f"{json.dumps(each)}\n" for each in sessions)
    (tmp_path / "toy.sessions.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    (tmp_path / "toy.questions.jsonl").write_text("")
    (tmp_path / "toy.preferences.jsonl").write_text(
        "".join(f"{json.dumps(label | {'also': []})}\n" for label in labels)
    )
    done = benchmark("preferences.py", tmp_path)
    assert done.stdout.endswith("1 of 3 labelled preferences (33%)\ncandidates 2\n"), done.stderr
    assert list(home.iterdir()) == []
