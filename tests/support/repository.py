"""A repository in which sessions and people take turns, a minute apart."""

import re
from datetime import UTC, datetime, timedelta

from tests.support.machine import git
from tests.support.transcripts import Claude


class Repository:
    def __init__(self, machine, name="shop"):
        self.home, self.root = machine.home, machine.home / "src" / name
        self.root.mkdir(parents=True)
        self._now = datetime(2026, 3, 1, tzinfo=UTC)
        self.git("init", "-q", "-b", "main")
        self.git("remote", "add", "origin", f"git@example.com:acme/{name}.git")
        self.write("README.md", f"# {name}\n")
        self.commit("First commit")

    def tick(self):
        self._now += timedelta(minutes=1)
        return self._now.isoformat()

    def git(self, *arguments, folder=None):
        at = self.tick()
        dates = {"GIT_AUTHOR_DATE": at, "GIT_COMMITTER_DATE": at}
        return git(folder or self.root, *arguments, env=dates)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def head(self):
        return git(self.root, "rev-parse", "HEAD")

    def commit(self, subject):
        """A person commits everything. Returns the hash."""
        self.git("add", "-A")
        self.git("commit", "-qm", subject)
        return self.head()

    def collect_garbage(self):
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "-q", "--prune=now")

    def session(self, prompt, folder=None):
        return Worker(self, folder or self.root).prompt(prompt)


class Worker(Claude):
    """A session whose tool calls really happen."""

    def __init__(self, repository, folder):
        self._repository, self._folder = repository, folder
        super().__init__(repository.home, folder)

    def now(self):
        return self.at or self._repository.tick()

    def write(self, name, text):
        (self._folder / name).write_text(text)
        return self.edit(name, text)

    def replace(self, name, old, new):
        path = self._folder / name
        text = path.read_text()
        path.write_text(text.replace(old, new))
        arguments = {"file_path": str(path), "old_string": old, "new_string": new}
        return self.tool("Edit", arguments, "Edited.", failed=old not in text)

    def commit(self, subject, *options):
        command = (
            f"git add -A && git -c user.name='A Dev' commit {' '.join(options)} -m '{subject}'"
        )
        call = re.sub(r"\W", "", f"toolu_{self._repository.tick()}")
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
        self.add(self.record("assistant", [use]))
        self._repository.git("add", "-A", folder=self._folder)
        printed = self._repository.git("commit", *options, "-m", subject, folder=self._folder)
        result = {"type": "tool_result", "tool_use_id": call, "content": printed or "(no output)"}
        return self.add(self.record("user", [result]))
