"""The dashboard served from this process, and Chromium to look at it."""

import os
import shutil
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from recalletta.web.server import Dashboard

PROJECT = Path(__file__).parents[2]
# Read now, because each test's environment is cleared.
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TOOLS = Path(os.environ.get("RECALLETTA_TEST_AGENTS") or PROJECT / ".tools").resolve()
AXE = TOOLS / "axe/node_modules/axe-core/axe.min.js"

WIDE, NARROW = {"width": 1280, "height": 880}, {"width": 375, "height": 760}
LOOKS = {"light": ("light", WIDE), "dark": ("dark", WIDE), "narrow": ("light", NARROW)}
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def served():
    with Dashboard(0) as dashboard:
        thread = threading.Thread(target=dashboard.serve)
        thread.start()
        try:
            yield dashboard
        finally:
            dashboard.stop()
            thread.join()


@contextmanager
def chromium():
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        sync_playwright() as driver,
    ):
        environment = {"HOME": home, "PATH": os.defpath, "LANG": "C.UTF-8"}
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=_FLAGS, env=environment)
        yield browser
        browser.close()


class Tab:
    """A page, with every error that it has logged and every address that it has asked for."""

    def __init__(self, browser, dashboard, **options):
        self.origin = f"http://127.0.0.1:{dashboard.port}"
        usual = {
            "viewport": WIDE,
            "locale": "en-GB",
            "timezone_id": "UTC",
            "reduced_motion": "reduce",
        }
        self.page = page = browser.new_page(**usual | options)
        self.errors, self.requests = [], []
        page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(dashboard.url)
        self.settle()

    def look(self, name):
        scheme, size = LOOKS[name]
        self.page.emulate_media(color_scheme=scheme)
        self.page.set_viewport_size(size)

    def open(self, address):
        follow = """address => new Promise(done => {
            addEventListener("hashchange", done, {once: true});
            history.replaceState(history.state, "", location.hash + "&");
            location.hash = address;
        }).then(() => null)"""
        self.page.evaluate(follow, f"#/{address}")
        return self.settle()

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]:not(:has([aria-busy=true]))")
        return self.page

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def faults(self):
        """What axe finds serious or critical."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text() + ";null")
        run = """axe.run({resultTypes: ["violations"], preload: false}).then(r => r.violations)"""
        return [
            (found["id"], [node["html"][:200] for node in found["nodes"][:3]])
            for found in self.page.evaluate(run)
            if found["impact"] in ("serious", "critical")
        ]
