"""A long schemathesis run on both engines: `python -m tests.benchmarks.fuzz`."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.service.http.fuzzer import fuzz
from tests.support.postgres import Postgres
from tests.support.service import Service


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=200, help="for each route")
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    options = f"--max-examples={asked.examples}", f"--seed={asked.seed}", "--continue-on-failure"
    failed = False
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        os.environ.clear()
        os.environ.update(HOME=scratch, RECALLETTA_SERVICE_REQUESTS_PER_MINUTE="0")
        for name, database in [("SQLite", None), ("PostgreSQL", postgres.create_database())]:
            folder = Path(scratch, name)
            with Service(folder, database=database) as service:
                done, succeeded = fuzz(service, folder, *options)
            log = service.log.read_text()
            print(done.stdout, done.stderr, log, sep="\n")
            print(f"{name}: {len(succeeded)} routes answered with success", flush=True)
            failed |= done.returncode != 0 or "Traceback" in log
    sys.exit(failed)


if __name__ == "__main__":
    main()
