"""How long a new laptop takes to pull a generated history, and how soon a change reaches it.

.venv/bin/python -m tests.benchmarks.sync [--sessions N] [--history DIR]
"""

import os
import statistics
import time
from pathlib import Path

import psutil

from tests.benchmarks import bench
from tests.benchmarks.bench import MIB, report
from tests.support.machine import Machine
from tests.support.service import Service
from tests.support.transcripts import Claude

_TURNS = 20
_IDLE_SECONDS = 60
_COUNT = "SELECT max(pk) FROM messages"


def grown(machine: Machine, before: object) -> float:
    while machine.sql(_COUNT) == before:
        time.sleep(0.005)
    return time.monotonic()


def delays(a: Machine, b: Machine) -> list[float]:
    """From each prompt's commit on one machine to its commit on the other."""
    session, found = Claude(a.home, a.repository()), []
    for number in range(_TURNS):
        before = a.sql(_COUNT), b.sql(_COUNT)
        session.prompt(f"Prompt {number}")
        began = grown(a, before[0])
        found.append(grown(b, before[1]) - began)
        time.sleep(0.5)
    return found


def idle_share(machine: Machine) -> float:
    daemon: psutil.Process = machine.daemons()[0]
    before = sum(daemon.cpu_times()[:2])
    time.sleep(_IDLE_SECONDS)
    return (sum(daemon.cpu_times()[:2]) - before) / _IDLE_SECONDS


def main() -> None:
    with bench.scratch(bench.parser(__doc__, sessions=1000).parse_args()) as history:
        a, b = Machine(Path.home()), Machine(Path.home().with_name("new"))
        with Service(a.home.with_name("service")) as service:
            a.run("import")
            for variable in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
                del os.environ[variable]
            key = a.log_in(service)
            report("Upload", f"{bench.measure('recalletta', 'sync').seconds:.1f} s")

            alone = (f"{k}={v}" for k, v in (b.env | {"RECALLETTA_NO_DAEMON": "1"}).items())
            cost = bench.measure("env", *alone, "recalletta", "login", service.url, "--key", key)
            report("Pull and index", f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU")
            report("Peak memory", f"{cost.peak_bytes / MIB:.0f} MiB")
            pulled = b.json("status")["store"]["sessions"]
            report("Sessions pulled", f"{pulled} of {len(history.sessions)}", "all")
            report("Messages alike", str(sorted(a.stored()) == sorted(b.stored())), "True")
            try:
                a.run("monitor", "claude")
                b.run("daemon", "start")
                taken = [1000 * seconds for seconds in delays(a, b)]
                median = statistics.median(taken)
                report("From A's store to B's", f"{median:.0f} ms, at most {max(taken):.0f} ms")
                report("Idle daemon", f"{idle_share(b):.2%} of a core")
            finally:
                a.kill_daemon()
                b.kill_daemon()


if __name__ == "__main__":
    main()
