"""Clean installs: each Python, from a wheel and from git, with pip, pipx and uv.

    sudo .venv/bin/python -m tests.install_matrix.matrix PYTHON [PYTHON...]

Each cell is a new user who is not root and has a space in their home. They install, run `init`,
have a turn with a real agent, reinstall under the running daemon, have another, and uninstall.
Only installing has the network. The user must be able to run the Pythons and the agent CLIs.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.agents.real.wheel import PROJECT
from tests.install_matrix.cell import SEARCH, Cell, Life
from tests.install_matrix.user import Failure
from tests.install_matrix.workshop import INSTALLERS, SOURCES, Workshop

_ROW = "{:8} {:7} {:10} {:9} {:>7}  {}"


def parse_arguments():
    def program(name):
        if not (found := shutil.which(name)):
            raise argparse.ArgumentTypeError(f"there is no program {name}")
        return Path(found).absolute()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("pythons", nargs="+", type=program, metavar="PYTHON")
    add("--source", action="append", choices=SOURCES, help="only this one; repeatable")
    add("--installer", action="append", choices=INSTALLERS, help="likewise")
    add("--agent", action="append", choices=list(SEARCH), help="likewise; the cells take turns")
    clis = os.environ.get("RECALLETTA_TEST_AGENTS") or PROJECT / ".tools"
    add("--clis", type=Path, default=clis, help="filled by scripts/test (default: %(default)s)")
    add("--jobs", type=int, default=2, help="cells at a time (default: %(default)s)")
    add("--uid", type=int, default=61234, help="it needs no account (default: %(default)s)")
    options = parser.parse_args()
    if sys.platform != "linux" or os.geteuid() != 0 or options.uid == 0:
        parser.error("it takes root on Linux, to make namespaces and to become another user")
    return options


def cells(options):
    agents = itertools.cycle(options.agent or SEARCH)
    kinds = options.pythons, options.source or SOURCES, options.installer or INSTALLERS
    return [Cell(*kind, next(agents)) for kind in itertools.product(*kinds)]


def passes(cell, workshop, clis, folder):
    life = Life(cell, workshop, clis, folder)
    began, failure = time.monotonic(), None
    try:
        life.live()
    except Failure as error:
        failure = error
    version = subprocess.check_output([cell.python, "--version"], text=True).split()[1]
    seconds = round(time.monotonic() - began)
    result = f"FAILED at {life.step}: {failure}" if failure else f"passed{life.remark}"
    print(
        _ROW.format(version, cell.source, cell.installer, cell.agent, seconds, result), flush=True
    )
    if not failure:
        shutil.rmtree(folder)
    return not failure


def main():
    options = parse_arguments()
    folder = Path(tempfile.mkdtemp(prefix="rcl-")).resolve()  # short: agents put sockets in HOME
    try:
        workshop = Workshop(folder, options.uid, options.pythons[0])
    except Failure as error:
        shutil.rmtree(folder)
        return str(error)
    print(", ".join(f"{name} {version}" for name, version in workshop.versions.items()))
    print(_ROW.format("Python", "Source", "Installer", "Agent", "Seconds", "Result"), flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = [
            pool.submit(passes, cell, workshop, options.clis.resolve(), folder / str(number))
            for number, cell in enumerate(cells(options), 1)
        ]
    failed = sum(not result.result() for result in results)
    if failed:
        return f"{failed} failed. Their homes are kept in {folder}"
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
