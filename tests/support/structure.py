"""Claude Code transcripts with the structure that the agent writes beside the conversation."""

import uuid

from tests.support.transcripts import Claude


class StructuredClaude(Claude):
    def compact(self, summary):
        preamble = "This session is being continued from a previous conversation."
        text = f"{preamble}\n\nSummary:\n{summary}"
        return self.add(self.record("user", text, isCompactSummary=True))

    def name(self, title):
        return self.add({"type": "ai-title", "aiTitle": title, "sessionId": self.id})

    def rename(self, title):
        return self.add({"type": "custom-title", "customTitle": title, "sessionId": self.id})

    def todo(self, item):
        return self.tool("TodoWrite", {"todos": [{"content": item, "status": "pending"}]}, "Noted.")

    def answer(self, text, tokens):
        """A reply that names its model and its tokens."""
        record = self.record("assistant", [{"type": "text", "text": text}])
        usage = {"input_tokens": tokens, "output_tokens": 1}
        record["message"] |= {"id": f"msg_{uuid.uuid4().hex}", "model": "opus", "usage": usage}
        return self.add(record)

    def queue(self, text):
        """A prompt that is typed while the agent works, and absorbed into its turn."""
        for operation in ("enqueue", "remove"):
            head = {"type": "queue-operation", "operation": operation, "timestamp": self.now()}
            self.add(head | {"sessionId": self.id, "content": text})
        return self

    def refuse(self, tool, arguments, words):
        refusal = (
            "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if "
            "it was a file edit, the new_string was NOT written to the file). To tell you how to "
            f"proceed, the user said:\n{words}"
        )
        return self.tool(tool, arguments, refusal, failed=True)

    def ask(self, question, options, answer):
        """A question with options, and what the user picked or typed."""
        asked = {"questions": [{"question": question, "options": [{"label": o} for o in options]}]}
        result = f'User has answered your questions: "{question}"="{answer}". You can now continue.'
        return self.tool("AskUserQuestion", asked, result)

    def carry_out(self, plan, planner):
        text = (
            f"Implement the following plan:\n\n{plan}\n\nIf you need specific details from before "
            "exiting plan mode (like exact code snippets, error messages, or content you "
            f"generated), read the full transcript at: {planner.path}"
        )
        return self.add(self.record("user", text, planContent=plan))

    def fork(self):
        """A new session that begins with unmarked copies of this one's records."""
        fork = type(self)(self.home, self.cwd, self.at)
        return fork.raw(self.path.read_bytes().replace(self.id.encode(), fork.id.encode()))
