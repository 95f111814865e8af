"""Transcripts written a record at a time, as each agent writes them."""

import json
import uuid
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path


class Transcript:
    agent = ""

    def __init__(self, home, cwd, at=None):
        """`at` fixes every record's time; otherwise each has the time of its writing."""
        self.home, self.cwd, self.at = Path(home), str(cwd), at
        self.id = str(uuid.uuid4())
        self.path = self.home / self.place()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.begin()

    def begin(self):
        pass

    def now(self):
        return self.at or datetime.now(UTC).isoformat(timespec="milliseconds").replace(
            "+00:00", "Z"
        )

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def add(self, record):
        return self.raw(json.dumps(record).encode() + b"\n")

    def turn(self, prompt, reply="Done."):
        return self.prompt(prompt).reply(reply)


class Claude(Transcript):
    agent = "claude"
    branch = "main"

    def place(self):
        return f".claude/projects/project/{self.id}.jsonl"

    def record(self, kind, content=None, **more):
        message = {"message": {"role": kind, "content": content}} if content is not None else {}
        head = {"type": kind, "uuid": str(uuid.uuid4()), "timestamp": self.now()}
        return (
            head
            | message
            | {"sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch}
            | more
        )

    def prompt(self, text):
        return self.add(self.record("user", text))

    def reply(self, text):
        return self.add(self.record("assistant", [{"type": "text", "text": text}]))

    def tool(self, name, arguments, output, failed=False):
        call = f"toolu_{uuid.uuid4().hex}"
        self.add(
            self.record(
                "assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}]
            )
        )
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        return self.add(self.record("user", [result]))

    def shell(self, command, output, failed=False):
        return self.tool("Bash", {"command": command}, output, failed)

    def edit(self, path, text="pass"):
        return self.tool(
            "Write", {"file_path": f"{self.cwd}/{path}", "content": text}, "File written."
        )


class Codex(Transcript):
    """The older format, whose messages have no ids."""

    agent = "codex"

    def place(self):
        return f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{self.id}.jsonl"

    def item(self, kind, /, **payload):
        return self.add({"timestamp": self.now(), "type": kind, "payload": payload})

    def begin(self):
        self.item("session_meta", id=self.id, timestamp=self.now(), cwd=self.cwd)

    def response(self, role, text):
        return self.item("response_item", type="message", role=role, content=[{"text": text}])

    def event(self, kind, text):
        return self.item("event_msg", type=kind, message=text)

    def prompt(self, text):
        return self.response("user", text).event("user_message", text)

    def reply(self, text):
        return self.event("agent_message", text).response("assistant", text)

    def shell(self, command, output, failed=False):
        call = {"call_id": f"call_{uuid.uuid4().hex}"}
        arguments = json.dumps({"cmd": command})
        self.item(
            "response_item", type="function_call", name="exec_command", arguments=arguments, **call
        )
        report = f"Process exited with code {int(failed)}\nOutput:\n{output}"
        return self.item("response_item", type="function_call_output", output=report, **call)


class Gemini(Transcript):
    agent = "gemini"

    def place(self):
        self.hash = sha256(self.cwd.encode()).hexdigest()
        return f".gemini/tmp/{self.hash[:8]}/chats/session-2026-01-01T00-00-{self.id[:8]}.jsonl"

    def begin(self):
        (self.path.parents[1] / ".project_root").write_text(self.cwd)
        self.add(
            {
                "sessionId": self.id,
                "projectHash": self.hash,
                "startTime": self.now(),
                "kind": "main",
            }
        )

    def message(self, kind, content, key=None, **more):
        head = {"id": key or str(uuid.uuid4()), "timestamp": self.now(), "type": kind}
        return self.add(head | {"content": content} | more)

    def prompt(self, text):
        return self.message("user", [{"text": text}])

    def reply(self, text):
        return self.message("gemini", text)

    def shell(self, command, output, failed=False):
        call = {
            "id": uuid.uuid4().hex,
            "name": "run_shell_command",
            "args": {"command": command},
            "status": "error" if failed else "success",
            "result": [{"functionResponse": {"response": {"output": output}}}],
        }
        return self.message("gemini", "", toolCalls=[call])


class Pi(Transcript):
    agent = "pi"

    def place(self):
        return f".pi/agent/sessions/--project--/2026-01-01T00-00-00-000Z_{self.id}.jsonl"

    def begin(self):
        self.add({"type": "session", "id": self.id, "timestamp": self.now(), "cwd": self.cwd})

    def message(self, role, block, **more):
        head = {"type": "message", "id": uuid.uuid4().hex, "timestamp": self.now()}
        return self.add(head | {"message": {"role": role, "content": [block]} | more})

    def prompt(self, text):
        return self.message("user", {"type": "text", "text": text})

    def reply(self, text):
        return self.message("assistant", {"type": "text", "text": text})

    def shell(self, command, output, failed=False):
        call = {"id": uuid.uuid4().hex, "name": "bash", "arguments": {"command": command}}
        self.message("assistant", {"type": "toolCall"} | call)
        result = {"toolCallId": call["id"], "toolName": "bash", "isError": failed}
        return self.message("toolResult", {"type": "text", "text": output}, **result)


WRITERS = [Claude, Codex, Gemini]
