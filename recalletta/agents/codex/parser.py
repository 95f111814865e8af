"""The parser of Codex's transcripts, from the earliest format to the current one.

It passes each record to the module for its kind, and counts those that no module knows.
"""

from collections.abc import Iterator
from pathlib import Path

from recalletta import times
from recalletta.agents import content
from recalletta.agents.codex import header, thread_names
from recalletta.agents.codex.conversation import Conversation
from recalletta.agents.codex.copies import CopyFilter
from recalletta.agents.codex.items import TOOL_ITEMS
from recalletta.agents.codex.tokens import TokenCounter
from recalletta.agents.codex.tools import ToolCalls, build_web_search
from recalletta.agents.content import as_object, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, SessionFacts, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_BOOKKEEPING = frozenset(
    """dynamic_tools_updated inter_agent_communication inter_agent_communication_metadata
    security_risk_score world_state""".split()  # noqa: SIM905
)
# Events and items that have text, which is no conversation or is also in another record.
_IGNORED_WITH_TEXT = frozenset(
    """agent_reasoning agent_reasoning_raw_content background_event dynamic_tool_call_request
    dynamic_tool_call_response error guardian_warning stream_error warning compaction
    compaction_summary context_compaction reasoning tool_search_call DynamicToolCall
    FunctionCallOutput HookPrompt Reasoning""".split()  # noqa: SIM905
)
_TEXT_FIELDS = ("content", "text", "message", "input", "output", "arguments")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
# The earliest files hold these with no envelope around them.
_BARE_ITEMS = ("message", "reasoning", "web_search_call", *_CALLS, *_OUTPUTS)


class CodexParser(Parser):
    """Parses Codex's records, skipping those that it copied from another session."""

    def __init__(self, path: Path, facts: SessionFacts, memory: Json) -> None:
        """Build the parts of the parser, which share `memory`."""
        super().__init__(path, facts, memory)
        self._copies = CopyFilter(facts, memory)
        self._conversation = Conversation(memory)
        self._tools = ToolCalls(path, memory)
        self._tokens = TokenCounter(memory)

    def feed(self, record: Record) -> Iterator[Event]:
        """Update the session's facts from a record of any format, and yield its events.

        Raise `UnknownRecord` for an unknown type of record, and for an unknown event or item that
        may hold conversation.
        """
        data = record.data or {}
        kind, payload = data.get("type"), as_object(data.get("payload"))
        if kind is None and "role" not in data and "id" in data:
            kind, payload = "session_meta", data
        elif kind in _BARE_ITEMS or (kind is None and "role" in data):
            kind, payload = "response_item", data
        if kind == "session_meta":
            yield from self._parse_session_meta(data, payload)
        elif self._copies.skips(data, payload):
            self._tokens.note_inherited()
        elif kind == "event_msg":
            yield from self._parse_event(record, payload, data.get("timestamp"))
        elif kind == "response_item":
            yield from self._parse_response_item(record, payload, data.get("timestamp"))
        elif kind == "turn_context":
            self.facts.now_in = as_string(payload.get("cwd")) or self.facts.now_in
            self.facts.cwd = self.facts.cwd or self.facts.now_in
            self._tokens.note_model(payload)
        elif kind == "token_usage_record":
            if payload.get("thread_id") in (None, self.facts.session_id):
                yield from self._tokens.parse_record(payload, data.get("timestamp"))
        elif kind == "compacted":
            for event in self._conversation.parse_compaction(record, payload):
                # The summary of an imported session would retell it, even if it is forgotten.
                if not (isinstance(event, ParsedMessage) and self.facts.has_import):
                    yield event
        elif kind not in _BOOKKEEPING and "record_type" not in data:
            raise UnknownRecord

    def flush(self) -> Iterator[Event]:
        """Yield the thread's name from Codex's index, unless an event has given a later one."""
        name = thread_names.find_name(str(self.path)) if self.facts.session_id else None
        if name and (name.at or times.MAX_TIME) >= self.memory.get("named_at", 0):
            yield from self._build_title(name.text, name.at)

    def _parse_session_meta(self, data: Json, meta: Json) -> Iterator[Event]:
        """Fill in the facts and the memory from the first `session_meta` record, and yield the
        rewinds with which a thread's later file begins.

        `meta` is the payload of the record `data`. A later one with another id starts a replay: a
        copy of the parent's history, to be skipped.
        """
        facts = self.facts
        if facts.session_id:
            if (other := as_string(meta.get("id"))) != facts.session_id:
                self._copies.begin_replay(data, other)
            return
        header.read_facts(facts, data, meta)
        self._copies.note_header(meta)
        if "ordinal" in data or meta.get("history_mode") == "paginated":
            self._tools.note_items()
        if facts.relation == "subagent" or header.is_prompted_by_codex(meta):
            self._conversation.note_delegated()
        if facts.relation == "fork" or meta.get("history_base"):
            self._tokens.note_inherited()
        yield from header.place_later_file(facts, self.path, data, meta)

    def _parse_event(self, record: Record, event: Json, timestamp: object) -> Iterator[Event]:
        """Yield the events in an `event_msg` record, which is the user interface's view."""
        match event.get("type"):
            case "token_count":
                yield from self._tokens.parse_count(event, timestamp)
            case "user_message" | "agent_message":
                yield from self._conversation.parse_event(record, event)
            case "item_completed":
                yield from self._parse_item(record, as_object(event.get("item")), timestamp)
            case "thread_rolled_back":
                yield from self._conversation.roll_back(event)
            case "thread_goal_updated":
                yield from self._conversation.parse_goal(record, event)
            case "thread_name_updated":
                at = times.from_iso(timestamp)
                self.memory["named_at"] = at or 0
                yield from self._build_title(as_string(event.get("thread_name")), at)
            case "turn_aborted":
                yield from self._tools.interrupt_open_calls(times.from_iso(timestamp))
            case "mcp_tool_call_end":
                self._tools.note_mcp_end(event)
            case _:
                _require_no_conversation(event)

    def _parse_item(self, record: Record, item: Json, timestamp: object) -> Iterator[Event]:
        """Yield the messages of the item in an `item_completed` event."""
        if item.get("type") in ("UserMessage", "AgentMessage", "Plan"):
            yield from self._conversation.parse_item(record, item)
        elif item.get("type") in TOOL_ITEMS:
            yield from self._tools.parse_item(item, timestamp)
        else:
            _require_no_conversation(item)

    def _parse_response_item(
        self, record: Record, item: Json, timestamp: object
    ) -> Iterator[Event]:
        """Yield the messages of a `response_item` record, which is the model's view."""
        kind = item.get("type") or ("message" if "role" in item else None)
        if kind in ("reasoning", *_CALLS) or item.get("role") == "assistant":
            self._tokens.note_response()
        if kind == "message":
            yield from self._conversation.parse_response(record, item)
        elif kind in _CALLS:
            yield from self._tools.parse_call(record, item)
        elif kind in _OUTPUTS:
            yield from self._tools.parse_output(item, times.from_iso(timestamp))
        elif kind == "web_search_call":
            yield build_web_search(item, timestamp)
        elif kind == "agent_message":
            yield from self._conversation.parse_agent_mail(record, item)
        else:
            _require_no_conversation(item)

    def _build_title(self, text: str, at: int | None) -> Iterator[ParsedMessage]:
        """Yield a thread's name, unless the thread is an import, whose name retells the original.

        Codex does not record who chose a name, so each is treated with the care of an agent's.
        """
        if text and not self.facts.has_import:
            title = content.build_title(text, at)
            title.tool = "agent"
            yield title


def _require_no_conversation(payload: Json) -> None:
    """Raise `UnknownRecord` if an event or item that is not parsed may hold conversation."""
    has_text = any(payload.get(name) for name in _TEXT_FIELDS)
    if not payload or (has_text and payload.get("type") not in _IGNORED_WITH_TEXT):
        raise UnknownRecord
