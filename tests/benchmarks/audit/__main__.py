"""Compare the Claude Code and Codex transcripts in a HOME with what recalletta stores of them.

    python -m tests.benchmarks.audit HOME [--examples [N]]

HOME is only read. The audit has its own reading of the transcripts and imports nothing from
recalletta, so that a parser's mistake cannot hide itself. It exits with 1 if a target is missed.
Every target is no faults, except that under 2% of titles may be empty of meaning (see titles.py).
"""

import argparse
import sys
from pathlib import Path

from tests.benchmarks.audit import checks, stored


def main() -> int:
    """Import the HOME, print the report, and return the exit status."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=_absolute, metavar="HOME")
    parser.add_argument(
        "--data", type=_absolute, metavar="DIR", help="import into this store, and keep it"
    )
    parser.add_argument(
        "--program",
        type=_absolute,
        default=Path(sys.executable).with_name("recalletta"),
        help="the recalletta command to audit, such as an earlier release's",
    )
    parser.add_argument(
        "--examples",
        type=int,
        nargs="?",
        const=5,
        default=0,
        metavar="N",
        help="show up to N examples of each fault (5 unless given)",
    )
    options = parser.parse_args()
    export = stored.import_and_export(options.program, options.home, options.data)
    report = checks.compare(options.home, export)
    print(report.render(options.examples))
    return 1 if report.list_missed() else 0


def _absolute(text: str) -> Path:
    """Return an argument as an absolute path."""
    return Path(text).absolute()


if __name__ == "__main__":
    sys.exit(main())
