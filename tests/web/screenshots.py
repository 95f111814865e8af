"""Pictures of every view, with invented data in a temporary home.

    python -m tests.web.screenshots FOLDER

The README's picture is FOLDER/overview-light.png, as docs/dashboard.png.
"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from recalletta.actions import daemon_control
from tests.support.machine import Machine
from tests.support.memory import Memory
from tests.web import story
from tests.web.browser import LOOKS, Tab, chromium, served


@contextmanager
def scratch_machine():
    """From here on, this process knows nothing of the real home."""
    with tempfile.TemporaryDirectory() as folder:
        machine, programs = Machine(Path(folder).resolve() / "home"), Path(folder, "bin")
        programs.mkdir()
        (programs / "git").symlink_to(shutil.which("git"))
        os.environ.clear()
        os.environ.update(machine.env, TZ="UTC", LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        os.environ["PATH"] = f"{programs}{os.pathsep}{Path(sys.executable).parent}"
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        time.tzset()
        os.chdir(machine.home)
        try:
            yield machine
        finally:
            daemon_control.stop()


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_machine() as machine, served() as dashboard, chromium() as browser:

        def shoot(name, address=None, act=lambda: None):
            for look in LOOKS:
                tab.look(look)
                if address is not None:
                    tab.open(address)
                act()
                page.mouse.move(0, 0)
                page.wait_for_timeout(600 if address is not None else 50)
                tab.settle().screenshot(path=folder / f"{name}-{look}.png")

        for name in (".claude", ".codex", ".gemini"):
            (machine.home / name).mkdir()
        tab = Tab(browser, dashboard)
        page = tab.page
        shoot("setup")
        shoot("empty", "overview")
        memory = Memory()
        session = story.tell(machine, memory)
        tab.open("setup")
        tab.press("Install and start")
        page.get_by_text("Open the overview").wait_for()
        shoot("installed")
        shoot("overview", "overview")
        shoot("search", "search?q=webhook+retried")
        shoot("session", f"session/{session}")
        shoot(
            "tool", f"session/{session}", lambda: page.get_by_text("app/webhooks.py").nth(1).click()
        )
        shoot("rules", "rules")
        shoot("kb", "kb")
        shoot("editor", "kb/new")
        prompt = "Customers are charged twice when a webhook is retried"
        trial = f"context?project={memory.store.value('SELECT project FROM sessions WHERE id = ?', session)}"
        shoot("context", trial, lambda: page.get_by_label("Prompt").fill(prompt))
        shoot("past", "context/past")
        shoot("health", "health")
        shoot("forget", "forget")
        shoot("confirm", f"session/{session}", lambda: tab.press("Forget"))
        assert tab.errors == [], tab.errors
        shoot("error", "session/unknown")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
