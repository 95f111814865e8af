import shutil

import pytest

from tests.release import snapshots
from tests.support.machine import BIN
from tests.support.units import MANAGER


@pytest.fixture
def hold(request):
    """Fails if a surface breaks its snapshot. `--add-surfaces` then writes what is new in it."""

    def hold(name, present):
        faults = snapshots.breaks(snapshots.load(name), present)
        assert not faults, "\n".join([f"surfaces/{name}.txt is a promise:", *faults])
        if request.config.getoption("--add-surfaces"):
            snapshots.add(name, present)
        assert snapshots.load(name), "run scripts/test tests/release --add-surfaces"

    return hold


@pytest.fixture
def programs(home, monkeypatch):
    """A PATH with no real agent or service manager. Puts a Python script on it."""
    (folder := home.parent / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", f"{folder}:{BIN}")

    def put(name, source=""):
        (folder / name).write_text(f"#!{BIN / 'python'}\n{source}\n")
        (folder / name).chmod(0o755)

    put("systemctl", MANAGER)
    put("launchctl", MANAGER)
    return put
