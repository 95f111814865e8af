"""A repository with tasks and rules in the test's own process."""

import json
import secrets

from msgspec.structs import replace

from recalletta import config, times
from recalletta.maintenance import dispatcher, prompts, provider_settings
from recalletta.rules import from_prompts
from recalletta.store import projects, rules, tasks
from tests.support.transcripts import Claude

ENGLISH = "Don't use npm, use pnpm."
SPANISH = "No uses npm, usa siempre pnpm en este proyecto."
RULE = "Use pnpm, not npm."
FOUND = {"rules": [{"text": RULE, "quote": "No uses npm, usa siempre pnpm"}]}


class Shop:
    def __init__(self, machine, memory):
        self.home, self.memory, self.store = machine.home, memory, memory.store
        self.folder = machine.repository()
        self.project = projects.register_folder(
            self.store, projects.inspect_folder(config.load(), self.folder)
        )

    def say(self, prompt=SPANISH):
        """A new session with this prompt. Returns its task."""
        self.memory.take(Claude(self.home, self.folder).turn(prompt))
        from_prompts.queue_stored_prompts(self.store, config.load())
        return tasks.select(self.store)[-1]

    def talk(self, age, turns=5):
        """A session that ended so long ago."""
        session = Claude(self.home, self.folder, at=times.to_iso(times.now() - age))
        for number in range(turns):
            session.turn(f"Look at wombat {number}", "Seen.")
        self.memory.take(session.shell("cat notes", "planted in tool output"))
        return session

    def rule(self, text, status="candidate", age=0):
        """Stored as it is, whatever other rules there are."""
        at = times.now() - age
        key = secrets.token_hex(16)
        rule = rules.RuleRow(
            key, self.project.id, text, status, "review", created_at=at, stated_at=at
        )
        return rules.save(self.store, rule)

    def rules(self):
        return sorted((rule.text, rule.status) for rule in rules.select(self.store))

    def states(self):
        return [task.state for task in tasks.select(self.store)]

    def mark(self, **privacy):
        projects.save(self.store, replace(self.project, **privacy))

    def use(self, server, **more):
        provider_settings.choose(
            self.store, server.name, server.key or "", server.endpoint, "small", **more
        )

    def dispatch(self):
        settings = config.load()
        chosen = dispatcher.filter_sendable(self.store, settings, tasks.select_pending(self.store))
        return dispatcher.run(self.store, settings, chosen)

    def complete(self, task, answer):
        return prompts.complete_task(self.store, config.load(), task, "test", json.dumps(answer))
