"""The benchmark of commit links still runs, and tells a wrong link from a right one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repository import Repository

pytestmark = pytest.mark.slow


def test_links_are_judged_by_trailers_that_the_product_does_not_see(machine, tmp_path):
    shop = Repository(machine)
    sessions = []
    for name in ("tax", "fee"):
        session = shop.session(f"Add the {name}").write(f"{name}.py", f"{name} = load_rate()\n")
        sessions.append(session.id)
        # With no blank line the trailer is part of the subject, which `show` would print.
        shop.commit(f"Add {name}\nEntire-Checkpoint: {name}")
    truth = {
        "repo": str(shop.root),
        "sessions": dict.fromkeys(sessions),
        "checkpoints": {"tax": sessions[:1], "fee": ["not-stored"]},
    }
    (machine.home / "real-shop.json").write_text(json.dumps(truth))
    links = tmp_path / "links.json"
    command = [
        sys.executable,
        "-m",
        "tests.benchmarks.commit_links",
        machine.home,
        "--links",
        links,
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    for name in ("show", "why"):
        verdicts = "wrong 1 of 2 (50.0%), 1 with no true session stored, 0 not judged"
        assert f"shop {name}: {verdicts}; found 1 of 1" in done.stdout
    places = {link["place"] for link in json.loads(links.read_text())}
    assert places == {"Add tax", "Add fee", "tax.py:1", "fee.py:1"}
