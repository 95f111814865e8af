"""1,000 messages among 20 sessions, while the daemon is killed at random.

.venv/bin/python -m tests.benchmarks.mail [--seed N]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from tests.mail.storm import weather
from tests.support.machine import Machine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed, began = parser.parse_args().seed, time.monotonic()
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as folder:
        machine = Machine(Path(folder).resolve() / "home")
        os.environ.clear()
        os.environ.update(HOME=str(machine.home), PATH=f"/usr/local/bin:{os.defpath}")
        try:
            repeated = weather(machine, count=20, messages=1000, kills=10, seed=seed)
        finally:
            machine.kill_daemon()
    print(f"None lost or overtaken, {repeated} repeated, in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
