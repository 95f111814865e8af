"""The parser of Cursor's transcripts."""

from collections.abc import Iterator

from recalletta.agents import content
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.parser import Entry, Event, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.text import without_ours, without_tagged

_ADDED_TAGS = ("timestamp", "attached_files", "user_info", "system_reminder", "rules")
_EDIT_TOOLS = ("Write", "StrReplace", "Edit", "MultiEdit", "Delete")


class CursorParser(Parser):
    """Parses Cursor's records, which have no id, time, folder or tool result.

    The file's path names the session, and messages are keyed by their number.
    """

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield a record's prompt, or its reply and tool calls."""
        data, facts = record.data or {}, self.facts
        if (role := data.get("role")) not in ("user", "assistant"):
            if data.get("type") != "turn_ended":
                raise UnknownRecord
            return
        facts.session_id = self.path.stem
        if self.path.parent.name == "subagents":
            facts.parent, facts.relation = self.path.parent.parent.name, "subagent"
        number = self.memory["messages"] = self.memory.get("messages", 0) + 1
        blocks = mapping(data.get("message")).get("content")
        text = content.text_of(blocks)
        if role == "user":
            yield Entry(str(number), "task" if facts.parent else "prompt", _typed_text(text), None)
            return
        yield Entry(str(number), "reply", text, None)
        for index, block in enumerate(objects(blocks)):
            if block.get("type") == "tool_use":
                tool = string(block.get("name"))
                names = {"path": "file_path"} if tool in ("Read", *_EDIT_TOOLS) else {}
                arguments = content.renamed(block.get("input"), names)
                yield content.call(f"{number}:{index}", None, tool, arguments, tool in _EDIT_TOOLS)


def _typed_text(text: str) -> str:
    """Return what the user typed in a prompt, without Cursor's additions and our context."""
    text = without_ours(text)
    if "<user_query>" not in text:
        text = without_tagged(text, _ADDED_TAGS)
    return content.inside(text, "user_query")
