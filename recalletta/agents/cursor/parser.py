"""The parser of Cursor's transcripts."""

from collections.abc import Iterator

from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.text import strip_elements, strip_injected

_ADDED_TAGS = ("timestamp", "attached_files", "user_info", "system_reminder", "rules")
_EDIT_TOOLS = ("Write", "StrReplace", "Edit", "MultiEdit", "Delete")


class CursorParser(Parser):
    """Parses Cursor's records, which have no id, time, folder or tool result.

    The file's path names the session, and messages are keyed by their number.
    """

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield a record's prompt (in a subagent, a task), or its reply and tool calls.

        Also set the session's id and parent from the path, and count the message in `memory`. Raise
        `UnknownRecord` for any other record but a turn's end.
        """
        data, facts = record.data or {}, self.facts
        if (role := data.get("role")) not in ("user", "assistant"):
            if data.get("type") != "turn_ended":
                raise UnknownRecord
            return
        facts.session_id = self.path.stem
        if self.path.parent.name == "subagents":
            facts.parent, facts.relation = self.path.parent.parent.name, "subagent"
        number = self.memory["messages"] = self.memory.get("messages", 0) + 1
        blocks = as_object(data.get("message")).get("content")
        text = content.join_text(blocks)
        if role == "user":
            yield ParsedMessage(
                str(number), "task" if facts.parent else "prompt", _typed_text(text), None
            )
            return
        yield ParsedMessage(str(number), "reply", text, None)
        for index, block in enumerate(as_objects(blocks)):
            if block.get("type") == "tool_use":
                tool = as_string(block.get("name"))
                names = {"path": "file_path"} if tool in ("Read", *_EDIT_TOOLS) else {}
                arguments = content.rename_arguments(block.get("input"), names)
                yield content.build_call(
                    f"{number}:{index}", None, tool, arguments, tool in _EDIT_TOOLS
                )


def _typed_text(text: str) -> str:
    """Return what the user typed in a prompt, without Cursor's additions and our context."""
    text = strip_injected(text)
    if "<user_query>" not in text:
        text = strip_elements(text, _ADDED_TAGS)
    return content.extract_tagged_text(text, "user_query")
