"""Sessions and hook calls of opencode, Cursor, Antigravity and Empryo, as each makes them."""

import json
import sqlite3
import time
import uuid
import weakref
from contextlib import closing
from pathlib import Path

from recalletta import times
from tests.support.transcripts import Transcript

SAMPLE = Path(__file__).parents[1] / "agents/samples/opencode/.local/share/opencode/opencode.db"


def hook(machine, label, payload, *arguments, env=None):
    """Run the hook that was installed for `label`. Returns its answer, or None for silence."""
    done = machine.run(
        label, *arguments, program="recalletta-hook", stdin=json.dumps(payload), env=env
    )
    assert done.stderr == ""
    return json.loads(done.stdout) if done.stdout else None


class Cursor(Transcript):
    agent = "cursor"

    def place(self):
        return f".cursor/projects/some-slug/agent-transcripts/{self.id}/{self.id}.jsonl"

    def say(self, role, text):
        return self.add({"role": role, "message": {"content": [{"type": "text", "text": text}]}})

    def prompt(self, text):
        return self.say("user", f"<user_query>{text}</user_query>")

    def reply(self, text):
        return self.say("assistant", text).add({"type": "turn_ended"})

    def payload(self, event, **more):
        return {
            "hook_event_name": event,
            "conversation_id": self.id,
            "workspace_roots": [self.cwd],
            "transcript_path": str(self.path),
            "cursor_version": "3.20",
        } | more


class Antigravity(Transcript):
    agent = "antigravity"

    def place(self):
        logs = f".gemini/antigravity-cli/brain/{self.id}/.system_generated/logs"
        return f"{logs}/transcript_full.jsonl"

    def step(self, source, kind, text):
        return self.add({"source": source, "type": kind, "created_at": self.now(), "content": text})

    def prompt(self, text):
        return self.step("USER_EXPLICIT", "USER_INPUT", f"<USER_REQUEST>{text}</USER_REQUEST>")

    def reply(self, text):
        return self.step("MODEL", "PLANNER_RESPONSE", text)

    def payload(self, **more):
        return {
            "conversationId": self.id,
            "workspacePaths": [self.cwd],
            "transcriptPath": str(self.path.with_name("transcript.jsonl")),
        } | more


class Empryo(Transcript):
    agent = "empryo"
    version = 1

    def place(self):
        return f"{self.cwd}/.empryo/sessions/{self.id}/session.jsonl"

    def begin(self):
        self.record("meta", v=self.version, id=self.id, cwd=self.cwd, host="tui")

    def record(self, kind, **fields):
        return self.add({"k": kind, **fields, "ts": times.from_iso(self.now())})

    def prompt(self, text, tab="a", **shown):
        shown |= {"id": str(uuid.uuid4()), "content": text}
        return self.record("user", tabId=tab, turnId="t1", ui=shown, core={"content": "the map"})

    def reply(self, text, tab="a", status="complete"):
        shown = {"id": str(uuid.uuid4()), "content": text}
        return self.record("assistant", tabId=tab, turnId="t1", status=status, ui=shown)

    def payload(self, event, **more):
        named = {"session_id": self.id, "transcript_path": str(self.path), "cwd": self.cwd}
        return {"hook_event_name": event} | named | more


class Opencode:
    """A session in a database with the real schema, kept open as a running opencode keeps it."""

    agent = "opencode"

    def __init__(self, home, cwd, parent=None):
        self.file = Path(home, ".local/share/opencode/opencode.db")
        is_new = not self.file.exists()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.file, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self.db.close)
        self.db.execute("PRAGMA journal_mode = WAL")
        if is_new:
            with closing(sqlite3.connect(f"{SAMPLE.as_uri()}?immutable=1", uri=True)) as sample:
                schema = (
                    "SELECT sql FROM sqlite_master WHERE tbl_name IN ('session', 'message', 'part')"
                )
                self.db.executescript(";".join(s for (s,) in sample.execute(schema) if s))
        self.id, self.cwd = f"ses_{uuid.uuid4().hex}", str(cwd)
        self.path = self.file / self.id
        self.db.execute(
            """INSERT INTO session (id, project_id, parent_id, slug, directory, title, version,
            time_created, time_updated) VALUES (?1, '', ?2, '', ?3, '', '', ?4, ?4)""",
            (self.id, parent, self.cwd, self.now()),
        )

    def now(self):
        time.sleep(0.002)
        return times.now()

    def message(self, role):
        self.last = f"msg_{uuid.uuid4().hex}"
        row = self.last, self.id, self.now(), json.dumps({"role": role})
        self.db.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", row)
        return self

    def part(self, **data):
        at = self.now()
        row = f"prt_{at}", self.last, self.id, at, json.dumps(data)
        self.db.execute("INSERT INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", row)
        return row[0]

    def update(self, part, **data):
        change = "UPDATE part SET data = ?, time_updated = ? WHERE id = ?"
        self.db.execute(change, (json.dumps(data), self.now(), part))

    def turn(self, prompt, reply="Done."):
        self.message("user").part(type="text", text=prompt)
        self.message("assistant").part(type="text", text=reply)
        return self

    def payload(self, event, **more):
        return {"hook_event_name": event, "session_id": self.id, "cwd": self.cwd} | more
