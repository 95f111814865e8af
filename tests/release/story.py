"""Filling a store and a service with every kind of thing, through the commands and routes."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

from tests.release.user import User
from tests.service.memory.assistant import Assistant
from tests.support.machine import git
from tests.support.maintenance import FOUND, SPANISH
from tests.support.providers import Provider
from tests.support.transcripts import Claude, Codex, Gemini

SAMPLES = Path(__file__).parents[1] / "agents/samples"
FORGOTTEN, SCRUBBED = "zyxforgotten", "zyxscrubbed"
_SCENARIOS = ("tools", "resumed", "forked", "subagent", "subagent-child")


class Story:
    """It ends with `dev` logged in, and with changes in their queue."""

    def __init__(self, homes, service):
        self.dev = User(homes / "dev")
        self.mate = User(homes / "mate", self.dev.seen)
        self.service = service
        self.ledger = self.dev.cwd = self.dev.machine.repository("ledger")
        self.mate.cwd = self.mate.machine.repository("wiki")
        for chapter in (
            *(self._set_up, self._work, self._teach, self._maintain, self._write, self._talk),
            *(self._mend_projects, self._share, self._remember, self._forget, self._go_offline),
        ):
            chapter()

    def _set_up(self):
        dev = self.dev
        dev("config", "set", "start.budget", 5000)
        dev("config", "set", "redact.patterns", r"ticket-\d+")
        dev("exclude", dev.home / "private")
        dev("pause", "--for", "1h")
        dev("status")
        dev("unpause")

    def _work(self):
        dev, index = self.dev, json.loads((SAMPLES / "index.json").read_text())
        samples = shutil.copytree(SAMPLES, dev.home / "samples")
        chosen = {samples / each["path"] for each in index if each["scenario"] in _SCENARIOS}
        dev("import", *sorted(chosen))
        self.fix = Claude(dev.home, self.ledger).prompt("Round the invoice total half up.")
        (self.ledger / "total.py").write_text(code := "total = round_half_up(amount)\n")
        git(self.ledger, "add", ".")
        self.fix.edit("total.py", code).shell("pytest", "1 failed: test_total", failed=True)
        self.fix.shell("git commit -m Round", git(self.ledger, "commit", "-m", "Round"))
        self.fix.reply("I decided to round once, at the end. The refund path is still to do.")
        self.long = Codex(dev.home, self.ledger).turn(
            "Résumé of 請求書 🧾?", "Invoice rows.\n" * 200
        )
        self.long.turn(f"The invoice code is {SCRUBBED}, see ticket-42.")
        self.doomed = Gemini(dev.home, self.ledger).turn(f"Look into {FORGOTTEN}.")
        self.doomed.raw(b"no JSON\n")
        dev("import")
        dev.run("capture", "--harness=notes", "--event=turn_end", "--text=user: file the invoice")

    def _teach(self):
        dev = self.dev
        dev("correct", "Use yarn, not npm")
        dev("correct", "Use npm, not yarn")
        dev("correct", "--global", "Write commit subjects in the imperative")
        dev("reject", dev("review", "Keep functions under ten lines")["id"])
        dev("confirm", dev("review", "Keep every invoice amount in cents")["id"])
        dev("review", "Use yarn, not npm")
        (self.ledger / "AGENTS.md").write_text("- Always run the linter before you commit.\n")
        dev("scan")
        dev("publish")

    def _maintain(self):
        dev = self.dev
        Claude(dev.home, self.ledger).turn(SPANISH)
        dev("import")
        with Provider("openai") as model:
            chosen = "openai", "--endpoint", model.endpoint, "--key", model.key
            dev("maintenance", "credentials", "set", *chosen)
            model.script += [FOUND, *["no answer"] * 10]
            dev("maintenance", "dispatch", codes=(0, 1))
            dev("maintenance", "dispatch", "--dry-run")
        dev("maintenance", "credentials", "clear", "openai")

    def _write(self):
        dev = self.dev
        dev("kb", "add", "deploy.md", "# Deploy\nBy hand.")
        dev("kb", "edit", "deploy.md", "# Deploy\nThe invoice job goes first.")
        dev("kb", "move", "deploy.md", "ops/deploy.md")
        dev("kb", "add", "--global", "style.md", "# Style\nPlain words.")
        dev("kb", "add", "gone.md", f"About {FORGOTTEN}.")
        dev("pin", "ops/deploy.md")
        dev("pin", self.fix.id)

    def _talk(self):
        dev, reader = self.dev, Gemini(self.dev.home, self.ledger).turn("Review the refunds.")

        for each in (self.long, reader):
            dev.hook(each, "start")
        dev("import")
        dev("sessions")
        dev("send", reader.id, "Rebase first.", env={"CODEX_THREAD_ID": self.long.id})
        dev.hook(reader, "prompt", prompt="Go on.")
        dev("send", reader.id, "Then run the tests.")
        dev("inbox")

    def _mend_projects(self):
        dev = self.dev
        for name in ("accounts", "diary"):
            Claude(dev.home, dev.machine.repository(name)).turn(f"Tidy the {name}.")
        dev("import")
        dev("project", "merge", "accounts", "ledger", "--yes")
        dev("project", "rename", "diary", "journal")
        dev("project", "set", "journal", "--local-only", "--isolated")
        dev("project", "link", "ledger", "git@example.com:acme/books.git")

    def _share(self):
        dev, mate, database = self.dev, self.mate, ("--database", self.service.database)
        self.keys = {
            name: dev.service("keys", "create", name, *database)["key"]
            for name in ("dev", "mate", "former")
        }
        dev.service("keys", "revoke", "former", *database)
        dev("login", self.service.url, "--key", self.keys["dev"])
        mate("login", self.service.url, "--key", self.keys["mate"])
        Claude(mate.home, mate.cwd).turn("Explain the invoice page of the wiki.")
        mate("import")
        mate("correct", "Link to a page by its title")
        mate("kb", "add", "pages.md", "# Pages\nOne for each invoice.")
        mate("project", "share", "dev", "--sessions")
        dev("project", "share", "mate")
        dev("project", "accept", "mate")
        dev("sync")

    def _remember(self):
        self.http = self.service.client(self.keys["dev"])
        assistant = self.assistant = Assistant(SimpleNamespace(http=self.http))
        self.documents = [
            assistant.save("I live in Oslo. I keep bees.", title="About me", source_id="chat:1"),
            assistant.save("I live in Bergen. I own a canoe."),
        ]
        assistant.delete(next(fact for fact in assistant.facts() if "canoe" in fact))
        self.dev("project", "container", assistant.container)

    def _forget(self):
        dev = self.dev
        dev("forget", self.doomed.id, "--yes")
        dev("forget", "--text", "--yes", stdin=SCRUBBED)
        dev("kb", "remove", "gone.md", "--yes")
        dev("sync")

    def _go_offline(self):
        self.queued = Claude(self.dev.home, self.ledger).turn("Export the invoice as a PDF.")
        self.dev("import")
        self.dev("correct", "Name a migration for what it adds")
