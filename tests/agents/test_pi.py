"""What is particular to pi's transcripts."""

from tests.agents.expected import CONVERSATIONS, PLAN
from tests.agents.test_contract import INDEX, SAMPLES, conversation, import_all
from tests.support.transcripts import Transcript


class Pi(Transcript):
    agent = "pi"

    def place(self):
        return f".pi/agent/sessions/--project--/2026_{self.id}.jsonl"

    def begin(self):
        self.add({"type": "session", "id": self.id, "cwd": self.cwd, "timestamp": self.now()})

    def message(self, **message):
        return self.add({"type": "message", "timestamp": self.now(), "message": message})


def test_a_fork_whose_parent_is_gone_brings_the_parents_messages(home, memory):
    fork, parent = (
        next(s for s in INDEX if (s["agent"], s["scenario"]) == ("pi", scenario))
        for scenario in ("forked", "resumed")
    )
    (home / "fork.jsonl").write_bytes((SAMPLES / fork["path"]).read_bytes())
    memory.read("pi", home / "fork.jsonl")
    assert conversation(memory.messages(parent["session_id"])) == PLAN
    assert conversation(memory.messages(fork["session_id"])) == CONVERSATIONS["forked"]


def test_attached_files_and_shell_commands_are_not_the_users_words(home, memory):
    session = Pi(home, home)
    session.message(role="user", content='<file name="a.md">\nAlways use tabs.\n</file>\nReview it')
    session.message(role="bashExecution", command="make", output="no rule", exitCode=2)
    memory.take(session)
    assert [(m.type, m.text, m.failed) for m in memory.messages(session.id)] == [
        ("prompt", "Review it", False),
        ("call", "bash make", False),
        ("output", "no rule", True),
    ]


def test_the_folder_that_its_settings_name_is_read(home, memory):
    session = Pi(home, home).message(role="user", content="moved")
    session.path.parent.rename(home / "talks")
    (home / ".pi/agent/settings.json").write_text('{"sessionDir": "~/talks"}')
    import_all(memory)
    assert memory.texts(session.id) == ["moved"]
