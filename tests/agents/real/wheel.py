"""The built wheel, installed in a virtual environment of its own."""

import fcntl
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.machine import LONG_DEADLINES

PROJECT = Path(__file__).resolve().parents[3]
PATIENT_HOME = ".patient-hooks"  # a file in HOME, which is all that an agent passes to a hook


def installed(folder: Path) -> Path:
    """The environment's Python. Of several callers with one folder, only the first builds it."""
    python, ready = folder / "venv/bin/python", folder / "ready"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            _install(_build(folder), python)
            _allow_long_deadlines(next(folder.glob("venv/lib/*/site-packages/recalletta/hook.py")))
            ready.touch()
    return python


def _build(folder: Path) -> Path:
    offline = ["--no-isolation"] if importlib.util.find_spec("hatchling") else []
    _python(sys.executable, "-m", "build", "--wheel", *offline, "--outdir", folder, PROJECT)
    return next(folder.glob("*.whl"))


def _install(wheel: Path, python: Path) -> None:
    venv = python.parents[1]
    _python(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = ["-m", "pip", "--python", python]
    _python(sys.executable, *pip, "install", "--no-deps", "--no-index", wheel)
    # Dependencies are borrowed. Python reads no .pth file in a folder that is added this way,
    # so an editable install of the project does not come with them. The project comes last, for `tests`.
    packages = next(venv.glob("lib/python*/site-packages"))
    borrowed = (folder for folder in sys.path if folder.endswith("-packages"))
    (packages / "borrowed.pth").write_text("\n".join([*borrowed, str(PROJECT)]) + "\n")
    for package in ("recalletta", "recalletta_service"):
        origin = _python(python, "-c", f"import {package}; print({package}.__file__)")
        assert Path(origin).is_relative_to(packages), f"{package} is imported from {origin}"


def _allow_long_deadlines(module: Path) -> None:
    """Edit the hook's module so that it sets the long deadlines if HOME has the marker file.

    Agents filter the environment of their hooks, so a test cannot pass the variables itself.
    """
    switch = f"if os.path.exists(os.path.expanduser('~/{PATIENT_HOME}')): "
    module.write_text(f"{module.read_text()}{switch}os.environ.update({LONG_DEADLINES})\n")


def _python(python: Path | str, *arguments: Path | str) -> str:
    done = subprocess.run([python, "-P", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
