"""Tests with the real agent CLIs, against the installed wheel.

A test that takes the `sandbox` fixture is run by a second pytest, which the wheel's Python starts
under isolate.sh. All that the test starts shares those namespaces and ends with them. The shared
fixtures (`machine`, `service`) start the wheel's programs there.

The CLIs are looked for in RECALLETTA_TEST_AGENTS, else in .tools/. `-rP` shows measured delays.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.agents.real.sandbox", "tests.agents.real.runs")

from tests.agents.real import wheel  # noqa: E402
from tests.agents.real.sandbox import AGENTS, PLUGIN_AGENTS, Sandbox  # noqa: E402

ISOLATE = Path(__file__).with_name("isolate.sh")
# Read now, because each test's environment is cleared.
CLIS = Path(os.environ.get("RECALLETTA_TEST_AGENTS") or wheel.PROJECT / ".tools").resolve()
INSIDE = os.environ.get("RECALLETTA_TEST_SANDBOX")

_SECONDS = 280  # less than pytest's own limit, so that the output is not lost


@pytest.fixture(scope="session")
def wheel_python(tmp_path_factory, request):
    """The Python of the installed wheel; skips where the real CLIs cannot be run."""
    if INSIDE:
        return None
    if missing := [a for a in AGENTS if not (CLIS / "bin" / a).exists()]:
        pytest.skip(f"no {', '.join(missing)} in {CLIS}; scripts/test installs them")
    probe = subprocess.run([ISOLATE, "true"], capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"needs Linux namespaces, unshare and ip: {probe.stderr.strip()}")
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if hasattr(request.config, "workerinput") else base
    return wheel.installed(shared / "wheel")


@pytest.fixture
def tmp_path():
    """A folder with a short path, since the CLIs put Unix sockets in HOME."""
    if INSIDE:
        yield Path(INSIDE)
        return
    with tempfile.TemporaryDirectory(prefix="rcl-") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def tmux():
    """For a test that drives a TUI."""
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")


@pytest.fixture
def plugins():
    """For a test that runs opencode or pi."""
    if missing := [agent for agent in PLUGIN_AGENTS if not (CLIS / "bin" / agent).exists()]:
        pytest.skip(f"no {', '.join(missing)} in {CLIS}; pi needs Node 22.19 or later")


@pytest.fixture
def sandbox(wheel_python, home):
    if not INSIDE:
        yield None
        return
    with Sandbox(home, CLIS) as sandbox:
        yield sandbox
        print(sandbox.logs())


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if INSIDE or "sandbox" not in pyfuncitem.funcargs:
        return None
    folder = pyfuncitem.funcargs["tmp_path"] / "in"
    folder.mkdir()
    output, delays = folder / "pytest.log", folder / "delays.log"
    command = [ISOLATE, pyfuncitem.funcargs["wheel_python"], "-P", "-m", "pytest", "-q"]
    command += ["-p", "pytest_timeout", "-p", "no:cacheprovider", "--tb=short", "--no-skips"]
    command += ["-o", "pythonpath="]  # so that the test itself imports the wheel too
    environment = os.environ | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "RECALLETTA_TEST_AGENTS": str(CLIS),
        "RECALLETTA_TEST_SANDBOX": str(folder),
    }
    with output.open("wb") as log:
        done = subprocess.run(
            [*command, f"--timeout={_SECONDS - 30}", pyfuncitem.nodeid],
            cwd=pyfuncitem.config.rootpath,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=_SECONDS,
        )
    if delays.exists():
        print(delays.read_text(), end="")
    if done.returncode:
        pytest.fail(output.read_text(errors="replace"), pytrace=False)
    return True
