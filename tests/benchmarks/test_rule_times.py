"""The benchmark of many rules still runs, on too few to measure anything."""

import re

import pytest

from tests.benchmarks.test_benchmarks import benchmark


@pytest.mark.slow
def test_rules_are_timed_at_each_size(home):
    done = benchmark("rules.py", "--rules", "20", "40")
    assert done.returncode == 0, done.stderr
    for step in ("Storing all", "Prompt hook's share", "health", "maintenance cleanup --apply"):
        assert re.search(rf"^{step}( +[\d,.]+ ms){{2}}$", done.stdout, re.MULTILINE)
    assert list(home.iterdir()) == []
