"""Every test runs in a scratch HOME with a cleared environment."""

import gc
import os
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import detaching
from tests.support.hub import NETWORK
from tests.support.machine import Machine
from tests.support.memory import Memory
from tests.support.service import Service

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=1000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every test that would skip")
    parser.addoption("--quick", action="store_true", help="leave out the marked tests")
    parser.addoption("--add-surfaces", action="store_true", help="add what is new to tests/release")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config):
    if hasattr(config, "workerinput") or not detaching.is_below_an_agent():
        return (yield)
    report = detaching.detach()
    report(status := (yield))
    return status


_MARKED_BY_FIXTURE = {
    "wheel_python": "agents",
    "browser": "browser",
    "postgres": "postgres",
    "fetched": "network",
}
_NOT_QUICK = {*_MARKED_BY_FIXTURE.values(), "slow"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark each test by what it needs, and with --quick leave out those that have a mark."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        needs = [
            *item.fixturenames,
            *(p for p in parameters if isinstance(p, str) and p == "postgres"),
        ]
        for need in _MARKED_BY_FIXTURE.keys() & needs:
            item.add_marker(_MARKED_BY_FIXTURE[need])
    if config.getoption("--quick"):
        marked = {i for i in items if any(mark.name in _NOT_QUICK for mark in i.iter_markers())}
        config.hook.pytest_deselected(items=list(marked))
        items[:] = [item for item in items if item not in marked]


def pytest_collection_finish():
    gc.freeze()  # else each full collection walks all the tests and modules again


def _refuse_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (with --no-skips)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The scratch HOME, which is also the working folder."""
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    for name in list(os.environ):
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)
    environment = {
        "HOME": str(folder),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), "/usr/local/bin", os.defpath]),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    time.tzset()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def machine(home):
    machine = Machine(home)
    yield machine
    machine.kill_daemon()


@pytest.fixture
def memory(home, monkeypatch):
    """The same store as `machine`'s, in this process."""
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(home / "data"))
    memory = Memory()
    yield memory
    memory.store.close()


@pytest.fixture
def service(home, tmp_path):
    with Service(tmp_path / "service") as service:
        service.start()
        yield service


@pytest.fixture(scope="session")
def fetched(tmp_path_factory):
    """A machine on which `embeddings setup` has fetched the default model by name."""
    user = Machine(tmp_path_factory.mktemp("hub"))
    user.starts = "forked"
    user.environment = lambda _: user.env | NETWORK
    done = user.run("embeddings", "setup", code=None)
    if "Cannot fetch" in done.stderr:
        pytest.skip(f"Hugging Face cannot be reached: {done.stderr}")
    assert done.returncode == 0, done.stderr
    return user
