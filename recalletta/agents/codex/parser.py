"""The parser of Codex's transcripts, from the earliest format to the current one."""

import re
from collections.abc import Iterator

from recalletta import git, times
from recalletta.agents import content, records
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json, MessageType
from recalletta.text import strip_injected

_BOOKKEEPING = frozenset(
    """compacted dynamic_tools_updated inter_agent_communication inter_agent_communication_metadata
    security_risk_score token_usage_record turn_context world_state""".split()  # noqa: SIM905
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# The earliest files hold these with no envelope around them.
_BARE_ITEMS = ("message", "reasoning", *_CALLS, *_OUTPUTS)
# Current files report these tools a second time, more plainly, as completed items.
_ITEM_TOOLS = (
    "exec",
    "exec_command",
    "shell",
    "shell_command",
    "apply_patch",
    "write_stdin",
    "wait",
)
_BOILERPLATE = re.compile(
    r"\s*(# AGENTS\.md instructions|</?image\b|Another language model started|"
    r"Warning: apply_patch was requested|<(environment_context|user_instructions|turn_aborted|"
    r"user_shell_command|subagent_notification|skill|user_action|hook_prompt)\b)"
)
_IDE_PREAMBLE_END = "## My request for Codex:"
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_REPLAY_MS = 1000


class CodexParser(Parser):
    """Parses Codex's records, skipping second copies of messages and replays of a parent's history."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Update the session's facts from a record of any format, and yield its messages.

        A replay of the parent's history is skipped. Raise `UnknownRecord` for an unknown type.
        """
        data = record.data or {}
        kind, payload = data.get("type"), as_object(data.get("payload"))
        if kind is None and "id" in data:
            kind, payload = "session_meta", data
        elif kind in _BARE_ITEMS:
            kind, payload = "response_item", data
        if kind == "session_meta":
            self._parse_session_meta(data, payload)
        elif "replay" in self.memory and self._continue_replay(data, payload):
            return
        elif kind == "event_msg":
            yield from self._parse_event(data, payload)
        elif kind == "response_item":
            yield from self._parse_response_item(data, payload)
        elif kind == "turn_context":
            self.facts.now_in = as_string(payload.get("cwd")) or self.facts.now_in
            self.facts.cwd = self.facts.cwd or self.facts.now_in
        elif kind not in _BOOKKEEPING and "record_type" not in data:
            raise UnknownRecord

    def _parse_session_meta(self, data: Json, meta: Json) -> None:
        """Fill in the facts, and note the file's format in `memory`, from the first `session_meta`
        record.

        `meta` is the payload of the record `data`. A later one with another id starts a replay: a
        copy of the parent's history, to be skipped.
        """
        facts = self.facts
        session_id = as_string(meta.get("id"))
        if facts.session_id:
            if session_id != facts.session_id:
                self._begin_replay(data, session_id)
            return
        repository = as_object(meta.get("git"))
        facts.session_id = session_id
        facts.cwd = as_string(meta.get("cwd"))
        facts.unattended = meta.get("source") in ("exec", "mcp")
        facts.started_at = times.from_iso(meta.get("timestamp") or data.get("timestamp"))
        facts.remote = git.normalise_remote(as_string(repository.get("repository_url")))
        facts.branch = as_string(repository.get("branch")) or None
        facts.commit = as_string(repository.get("commit_hash")) or None
        self.memory["items"] = "ordinal" in data or meta.get("history_mode") == "paginated"
        self.memory["own_from"] = meta.get("subagent_history_start_ordinal")
        self._record_parent(meta)

    def _record_parent(self, meta: Json) -> None:
        """Record whether a `session_meta` describes a subagent or a fork, and of which session.

        Also note in `memory` whether Codex itself, and not the user, prompts the session.
        """
        source = as_object(meta.get("source"))
        # Codex prompts its own reviewers and memory writers, and may name no parent for them.
        self.memory["delegated"] = "subagent" in source or "internal" in source
        spawn = as_object(as_object(source.get("subagent")).get("thread_spawn"))
        if parent := as_string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")):
            self._set_parent(parent, as_subagent=True)
        elif parent := as_string(meta.get("forked_from_id")):
            self._set_parent(parent, as_subagent=False)

    def _begin_replay(self, data: Json, parent: str) -> None:
        """Note in `memory` that a copy of the parent's history follows, and when it should be over.

        `parent` also becomes the session's parent, unless it has one.
        """
        written_at = times.from_iso(data.get("timestamp")) or 0
        self.memory.setdefault("replay", max(written_at, self.facts.started_at or 0) + _REPLAY_MS)
        self._set_parent(parent, as_subagent=self.facts.relation == "subagent")

    def _set_parent(self, parent: str, as_subagent: bool) -> None:
        """Make this session a subagent or fork of `parent`, unless it already has a parent."""
        facts = self.facts
        if not facts.parent:
            facts.parent = parent
            facts.relation = "subagent" if as_subagent else "fork"
            facts.forked_at = None if as_subagent else facts.started_at

    def _continue_replay(self, data: Json, payload: Json) -> bool:
        """Return True if a record is still part of the copied parent history. Else end the replay
        in `memory`.

        The record's ordinal decides, else its turn's id, else its time.
        """
        own_from, ordinal = self.memory.get("own_from"), data.get("ordinal")
        turn = as_string(payload.get("turn_id"))
        session = self.facts.session_id
        if isinstance(own_from, int) and isinstance(ordinal, int):
            replayed = ordinal < own_from
        elif _UUID7.match(turn) and _UUID7.match(session):  # these ids sort by time
            replayed = turn < session
        else:
            written = times.from_iso(data.get("timestamp"))
            replayed = written is not None and written <= self.memory["replay"]
        if not replayed:
            del self.memory["replay"]
        return replayed

    def _parse_event(self, data: Json, event: Json) -> Iterator[ParsedMessage]:
        """Yield the messages in an `event_msg` record, which is the user interface's view."""
        kind = event.get("type")
        if kind == "item_completed":
            yield from self._parse_completed_item(data, as_object(event.get("item")))
        elif kind in ("user_message", "agent_message"):
            role: MessageType = "prompt" if kind == "user_message" else "reply"
            yield from self._build_message(
                data, "", role, [as_string(event.get("message"))], "event"
            )

    def _parse_completed_item(self, data: Json, item: Json) -> Iterator[ParsedMessage]:
        """Yield a completed item's prompt or reply, or the call and result of a command, patch or
        MCP tool.

        `data` is the enclosing record. Other kinds of item yield nothing.
        """
        kind = item.get("type")
        key = as_string(item.get("id"))
        if kind in ("UserMessage", "AgentMessage"):
            role: MessageType = "prompt" if kind == "UserMessage" else "reply"
            yield from self._build_message(
                data, key, role, content.text_parts(item.get("content")), "event"
            )
            return
        at = times.from_iso(data.get("timestamp"))
        key = key or content.next_position_key(self.memory, data.get("timestamp"))
        if kind == "CommandExecution":
            call, result = _parse_command_item(key, at, item)
        elif kind == "FileChange":
            call, result = _parse_file_change_item(key, at, item)
        elif kind == "McpToolCall":
            call, result = _parse_mcp_item(key, at, item)
        else:
            return
        failed = bool(item.get("exit_code")) or item.get("status") in ("failed", "declined")
        yield call
        yield content.build_result(key, at, call.tool, result, failed)

    def _parse_response_item(self, data: Json, item: Json) -> Iterator[ParsedMessage]:
        """Yield the message, tool call or result in a `response_item` record, which is the model's view."""
        kind = item.get("type")
        if kind == "message":
            yield from self._parse_response_message(data, item)
        elif kind in _CALLS:
            yield from self._parse_response_call(data, item)
        elif kind in _OUTPUTS:
            yield from self._parse_response_output(data, item)

    def _parse_response_call(self, data: Json, item: Json) -> Iterator[ParsedMessage]:
        """Yield a tool call and remember its tool for the result, unless a completed item will
        report it.
        """
        tool = as_string(item.get("name")) or "shell"
        namespace = as_string(item.get("namespace"))
        if namespace.startswith("mcp__"):
            tool = f"{namespace.rstrip('_')}__{tool}"
        if self.memory.get("items") and (tool in _ITEM_TOOLS or tool.startswith("mcp__")):
            return
        arguments = item.get("input") or item.get("action") or item.get("arguments")
        if item["type"] == "function_call" and isinstance(arguments, str):
            arguments = records.parse(arguments.encode(errors="replace")) or arguments
        timestamp = data.get("timestamp")
        call_id = as_string(item.get("call_id")) or content.next_position_key(
            self.memory, timestamp
        )
        content.remember_call(self.memory, call_id, tool)
        yield content.build_call(call_id, times.from_iso(timestamp), tool, arguments)

    def _parse_response_output(self, data: Json, item: Json) -> Iterator[ParsedMessage]:
        """Yield a tool's result and drop its call from `memory`, unless a completed item reports
        the call.
        """
        call_id = as_string(item.get("call_id"))
        tool = content.pop_call_tool(self.memory, call_id)
        if tool or not self.memory.get("items"):
            text, failed = _unwrap_tool_output(content.join_text(item.get("output")))
            yield content.build_result(
                call_id, times.from_iso(data.get("timestamp")), tool, text, failed
            )

    def _parse_response_message(self, data: Json, item: Json) -> Iterator[ParsedMessage]:
        """Yield a response item's prompt or reply, unless it is a summary, inherited or a
        duplicate.
        """
        metadata = as_object(data.get("metadata"))
        role = item.get("role")
        if metadata.get("compaction_output") or metadata.get("inherited_user_message"):
            return
        parts = [as_string(part.get("text")) for part in as_objects(item.get("content"))]
        if role == "user":
            passthrough = as_object(item.get("internal_chat_message_metadata_passthrough"))
            if isinstance(kinds := passthrough.get("content_item_kinds"), list):
                parts = [p for p, kind in zip(parts, kinds, strict=False) if kind == "user.text"]
            yield from self._build_message(
                data, as_string(item.get("id")), "prompt", parts, "response"
            )
        elif role == "assistant":
            yield from self._build_message(
                data, as_string(item.get("id")), "reply", parts, "response"
            )

    def _build_message(
        self, data: Json, key: str, role: MessageType, parts: list[str], written_as: str
    ) -> Iterator[ParsedMessage]:
        """Yield one prompt or reply from the text `parts` of the record `data`, unless empty or a
        duplicate.

        A prompt loses Codex's boilerplate, and becomes a task in a subagent. An empty `key` is made
        from the record's position. `written_as` is "event" or "response", and is remembered to spot
        duplicates.
        """
        if role == "prompt":
            parts = _keep_typed_text(parts)
        text = "\n".join(part for part in parts if part).strip()
        if not text or self._pair_or_remember_message(role, text, written_as):
            return
        if role == "prompt" and (self.facts.relation == "subagent" or self.memory.get("delegated")):
            role = "task"
        timestamp = data.get("timestamp")
        key = key or content.next_position_key(self.memory, timestamp)
        yield ParsedMessage(key, role, text, times.from_iso(timestamp))

    def _pair_or_remember_message(self, role: MessageType, text: str, written_as: str) -> bool:
        """Return True if a message duplicates a recent one, and forget that one. Else remember this
        message.

        Codex writes most messages twice. `written_as` is "event" or "response", and only a message
        of the same role and text that was written the other way counts.
        """
        unpaired = self.memory.get("unpaired", [])
        fingerprint = content.fingerprint(text)
        twin = [role, fingerprint, "event" if written_as == "response" else "response"]
        if twin in unpaired:
            unpaired.remove(twin)
            return True
        same_role = [earlier for earlier in unpaired[-7:] if earlier[0] == role]
        self.memory["unpaired"] = [*same_role, [role, fingerprint, written_as]]
        return False


def _keep_typed_text(parts: list[str]) -> list[str]:
    """Return a prompt's parts without Codex's boilerplate, an IDE's preamble and our context."""
    typed = (strip_injected(part) for part in parts if not _BOILERPLATE.match(part))
    return [part.rpartition(_IDE_PREAMBLE_END)[2] for part in typed]


def _parse_command_item(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, str]:
    """Return the shell call of a `CommandExecution` item, and its output."""
    call = content.build_call(key, at, "shell", {"command": item.get("command", "")})
    call.folder = as_string(item.get("cwd"))
    return call, as_string(item.get("aggregated_output"))


def _parse_file_change_item(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, str]:
    """Return the `apply_patch` call of a `FileChange` item, and its output."""
    changes = as_object(item.get("changes"))
    lines = [" ".join(changes)]
    for change in map(as_object, changes.values()):
        lines.append(as_string(change.get("unified_diff") or change.get("content")))
    call = content.build_call(key, at, "apply_patch", "\n".join(lines), edits=True)
    call.files = list(changes)
    return call, as_string(item.get("stdout")) + as_string(item.get("stderr"))


def _parse_mcp_item(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, str]:
    """Return the call of an `McpToolCall` item, and its result or else its error."""
    tool = f"mcp__{item.get('server')}__{item.get('tool')}"
    call = content.build_call(key, at, tool, item.get("arguments"))
    result = content.join_text(as_object(item.get("result")).get("content"))
    return call, result or as_string(as_object(item.get("error")).get("message"))


def _unwrap_tool_output(text: str) -> tuple[str, bool]:
    """Return a tool's own output without Codex's report around it, and whether the tool failed."""
    if text.startswith('{"output":') and (wrapped := records.parse(text.encode(errors="replace"))):
        failed = bool(as_object(wrapped.get("metadata")).get("exit_code"))
        return as_string(wrapped.get("output")), failed
    report, found, rest = text.partition("Output:\n")
    if found and len(report) < 300 and (code := _EXIT_CODE.search(report)):
        return rest, code[1] != "0"
    return text, False
