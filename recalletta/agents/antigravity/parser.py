"""The parser of Antigravity's transcripts."""

import os
from collections.abc import Iterator

from recalletta import times
from recalletta.agents import content
from recalletta.agents.content import as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_LOGS = os.path.join(".system_generated", "logs")
_EDIT_TOOLS = ("write_to_file", "replace_file_content", "multi_replace_file_content")
_ARGUMENTS = {"CommandLine": "command", "TargetFile": "file_path", "AbsolutePath": "file_path"}
_MAX_REMEMBERED_CALLS = 64


class AntigravityParser(Parser):
    """Parses Antigravity's records, which have no id or folder. The file's path names the session."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield a record's prompt, its reply and tool calls, or the result of the oldest pending
        call.

        Also set the session's id, and keep the pending calls in `memory`. Raise `UnknownRecord` for
        a record with no `source`.
        """
        data, memory = record.data or {}, self.memory
        if not as_string(data.get("source")):
            raise UnknownRecord
        self.facts.session_id = conversation_id(str(self.path))
        timestamp, text = data.get("created_at"), content.join_text(data.get("content"))
        key, at = content.next_position_key(memory, timestamp), times.from_iso(timestamp)
        if is_prompt(data):
            yield ParsedMessage(key, "prompt", typed_text(data), at)
        elif data["source"] == "MODEL" and data.get("type") == "PLANNER_RESPONSE":
            yield ParsedMessage(key, "reply", text, at)
            calls = as_objects(data.get("tool_calls"))
            memory["tools"] = [
                as_string(call.get("name")) for call in calls[:_MAX_REMEMBERED_CALLS]
            ]
            memory["calls"] = [f"call:{key}:{number}" for number in range(len(memory["tools"]))]
            for number, call in enumerate(calls):
                tool = as_string(call.get("name"))
                arguments = content.rename_arguments(call.get("args"), _ARGUMENTS)
                yield content.build_call(
                    f"{key}:{number}", at, tool, arguments, tool in _EDIT_TOOLS
                )
        elif data["source"] == "MODEL":  # results come in the order of their calls
            called = memory["tools"].pop(0) if memory.get("tools") else None
            result = content.build_result(key, at, called, text, data.get("status") == "ERROR")
            result.call_key = memory["calls"].pop(0) if memory.get("calls") else ""
            yield result


def is_prompt(record: Json) -> bool:
    """Return whether a record is input that the user typed."""
    return (record.get("source"), record.get("type")) == ("USER_EXPLICIT", "USER_INPUT")


def typed_text(record: Json) -> str:
    """Return the text of a prompt record, without the wrapping that Antigravity adds."""
    return content.extract_tagged_text(content.join_text(record.get("content")), "USER_REQUEST")


def conversation_id(path: str) -> str:
    """Return a session's id, which is the name of a folder in its transcript's path."""
    above, is_in_place, _ = path.rpartition(os.sep + _LOGS)
    return os.path.basename(above if is_in_place else os.path.dirname(path))
