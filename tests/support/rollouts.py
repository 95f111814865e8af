"""Codex rollouts with the records that the other agents have no match for."""

import json
import uuid

from tests.support.transcripts import Codex


def running(job, output=""):
    return f"Wall time: 1 seconds\nProcess running with session ID {job}\nOutput:\n{output}"


def exited(code, output=""):
    return f"Wall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{output}"


class Rollout(Codex):
    def call(self, tool, arguments, output=None, key=None):
        key = key or f"call_{uuid.uuid4().hex}"
        call = {"name": tool, "arguments": json.dumps(arguments), "call_id": key}
        self.item("response_item", type="function_call", **call)
        return self if output is None else self.output(key, output)

    def output(self, key, text):
        return self.item("response_item", type="function_call_output", call_id=key, output=text)

    def poll(self, job, output, typed=""):
        return self.call("write_stdin", {"session_id": job, "chars": typed}, output)

    def ask(self, question, answers, **more):
        questions = [{"id": "q", "question": question} | more]
        output = json.dumps({"answers": {"q": {"answers": answers}}})
        return self.call("request_user_input", {"questions": questions}, output)

    def completed(self, kind, **item):
        return self.item("event_msg", type="item_completed", item={"type": kind} | item)

    def roll_back(self, turns):
        return self.item("event_msg", type="thread_rolled_back", num_turns=turns)

    def count_tokens(self, total, last):
        def usage(n):
            return {"input_tokens": 10 * n, "cached_input_tokens": 4 * n, "output_tokens": n}

        info = {"total_token_usage": usage(total), "last_token_usage": usage(last)}
        return self.item("event_msg", type="token_count", info=info)

    def restart(self, **meta):
        """Begin the file again, with these fields in its header."""
        self.path.write_text("")
        return self.item("session_meta", id=self.id, timestamp=self.now(), cwd=self.cwd, **meta)

    def rename(self, name):
        entry = {"id": self.id, "thread_name": name, "updated_at": self.now()}
        with (self.home / ".codex/session_index.jsonl").open("a") as index:
            index.write(json.dumps(entry) + "\n")
        return self
