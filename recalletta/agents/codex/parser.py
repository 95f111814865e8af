"""Codex CLI."""

import re
from collections.abc import Iterator

from recalletta import git, times
from recalletta.agents import content, records
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.parser import Entry, Event, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json, MessageType
from recalletta.text import without_ours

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
    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        kind, payload = data.get("type"), mapping(data.get("payload"))
        if kind is None and "id" in data:
            kind, payload = "session_meta", data
        elif kind in _BARE_ITEMS:
            kind, payload = "response_item", data
        if kind == "session_meta":
            self._meta(data, payload)
        elif "replay" in self.memory and self._is_replayed(data, payload):
            return
        elif kind == "event_msg":
            yield from self._event(data, payload)
        elif kind == "response_item":
            yield from self._response(data, payload)
        elif kind == "turn_context":
            self.facts.now_in = string(payload.get("cwd")) or self.facts.now_in
            self.facts.cwd = self.facts.cwd or self.facts.now_in
        elif kind not in _BOOKKEEPING and "record_type" not in data:
            raise UnknownRecord

    def _meta(self, data: Json, meta: Json) -> None:
        facts, own = self.facts, string(meta.get("id"))
        if facts.session_id:
            if own != facts.session_id:  # the parent's history follows
                written = times.from_iso(data.get("timestamp")) or 0
                self.memory.setdefault("replay", max(written, facts.started_at or 0) + _REPLAY_MS)
                self._descend(own, facts.relation == "subagent")
            return
        repository = mapping(meta.get("git"))
        facts.session_id, facts.cwd = own, string(meta.get("cwd"))
        facts.unattended = meta.get("source") in ("exec", "mcp")
        facts.started_at = times.from_iso(meta.get("timestamp") or data.get("timestamp"))
        facts.remote = git.normalise_remote(string(repository.get("repository_url")))
        facts.branch = string(repository.get("branch")) or None
        facts.commit = string(repository.get("commit_hash")) or None
        self.memory["items"] = "ordinal" in data or meta.get("history_mode") == "paginated"
        self.memory["own_from"] = meta.get("subagent_history_start_ordinal")
        source = mapping(meta.get("source"))
        # Codex prompts its own reviewers and memory writers, and may name no parent for them.
        self.memory["delegated"] = "subagent" in source or "internal" in source
        spawn = mapping(mapping(source.get("subagent")).get("thread_spawn"))
        if parent := string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")):
            self._descend(parent, True)
        elif parent := string(meta.get("forked_from_id")):
            self._descend(parent, False)

    def _descend(self, parent: str, as_subagent: bool) -> None:
        facts = self.facts
        if not facts.parent:
            facts.parent, facts.relation = parent, "subagent" if as_subagent else "fork"
            facts.forked_at = None if as_subagent else facts.started_at

    def _is_replayed(self, data: Json, payload: Json) -> bool:
        """Whether this record is still the copy of the parent's history, by the best sign there is."""
        own_from, ordinal = self.memory.get("own_from"), data.get("ordinal")
        turn, session = string(payload.get("turn_id")), self.facts.session_id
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

    def _event(self, data: Json, event: Json) -> Iterator[Entry]:
        kind = event.get("type")
        if kind == "item_completed":
            yield from self._item(data, mapping(event.get("item")))
        elif kind in ("user_message", "agent_message"):
            role: MessageType = "prompt" if kind == "user_message" else "reply"
            yield from self._said(data, "", role, [string(event.get("message"))], "event")

    def _item(self, data: Json, item: Json) -> Iterator[Entry]:
        kind, key = item.get("type"), string(item.get("id"))
        if kind in ("UserMessage", "AgentMessage"):
            role: MessageType = "prompt" if kind == "UserMessage" else "reply"
            yield from self._said(data, key, role, content.texts(item.get("content")), "event")
            return
        at = times.from_iso(data.get("timestamp"))
        key = key or content.position_key(self.memory, data.get("timestamp"))
        if kind == "CommandExecution":
            call = content.call(key, at, "shell", {"command": item.get("command", "")})
            call.folder, result = string(item.get("cwd")), string(item.get("aggregated_output"))
        elif kind == "FileChange":
            changes = mapping(item.get("changes"))
            edits = (
                string(c.get("unified_diff") or c.get("content"))
                for c in map(mapping, changes.values())
            )
            call = content.call(
                key, at, "apply_patch", "\n".join([" ".join(changes), *edits]), True
            )
            call.files = list(changes)
            result = string(item.get("stdout")) + string(item.get("stderr"))
        elif kind == "McpToolCall":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            call = content.call(key, at, tool, item.get("arguments"))
            result = content.text_of(mapping(item.get("result")).get("content"))
            result = result or string(mapping(item.get("error")).get("message"))
        else:
            return
        failed = bool(item.get("exit_code")) or item.get("status") in ("failed", "declined")
        yield call
        yield content.output(key, at, call.tool, result, failed)

    def _response(self, data: Json, item: Json) -> Iterator[Entry]:
        kind, call_id = item.get("type"), string(item.get("call_id"))
        if kind == "message":
            yield from self._response_message(data, item)
        elif kind in _CALLS:
            tool = string(item.get("name")) or "shell"
            if string(item.get("namespace")).startswith("mcp__"):
                tool = f"{item['namespace'].rstrip('_')}__{tool}"
            if self.memory.get("items") and (tool in _ITEM_TOOLS or tool.startswith("mcp__")):
                return
            arguments = item.get("input") or item.get("action") or item.get("arguments")
            if kind == "function_call" and isinstance(arguments, str):
                arguments = records.parse(arguments.encode(errors="replace")) or arguments
            call_id = call_id or content.position_key(self.memory, data.get("timestamp"))
            content.remember_call(self.memory, call_id, tool)
            yield content.call(call_id, times.from_iso(data.get("timestamp")), tool, arguments)
        elif kind in _OUTPUTS:
            used = content.recall_call(self.memory, call_id)
            if used or not self.memory.get("items"):
                text, failed = _unwrap(content.text_of(item.get("output")))
                at = times.from_iso(data.get("timestamp"))
                yield content.output(call_id, at, used, text, failed)

    def _response_message(self, data: Json, item: Json) -> Iterator[Entry]:
        """The model's view of a message, which counts only where the event is missing."""
        notes, role = mapping(data.get("metadata")), item.get("role")
        if notes.get("compaction_output") or notes.get("inherited_user_message"):
            return
        parts = [string(part.get("text")) for part in objects(item.get("content"))]
        if role == "user":
            passed = mapping(item.get("internal_chat_message_metadata_passthrough"))
            if isinstance(kinds := passed.get("content_item_kinds"), list):
                parts = [p for p, kind in zip(parts, kinds, strict=False) if kind == "user.text"]
            yield from self._said(data, string(item.get("id")), "prompt", parts, "response")
        elif role == "assistant":
            yield from self._said(data, string(item.get("id")), "reply", parts, "response")

    def _said(
        self, data: Json, key: str, role: MessageType, parts: list[str], form: str
    ) -> Iterator[Entry]:
        """A message, unless it is the second copy of one that came in the other form."""
        if role == "prompt":
            typed = (without_ours(p) for p in parts if not _BOILERPLATE.match(p))
            parts = [part.rpartition(_IDE_PREAMBLE_END)[2] for part in typed]
        if not (text := "\n".join(part for part in parts if part).strip()):
            return
        unpaired, mark = self.memory.get("unpaired", []), content.fingerprint(text)
        twin = [role, mark, "event" if form == "response" else "response"]
        if twin in unpaired:
            unpaired.remove(twin)
            return
        self.memory["unpaired"] = [*(m for m in unpaired[-7:] if m[0] == role), [role, mark, form]]
        stamp = data.get("timestamp")
        if role == "prompt" and (self.facts.relation == "subagent" or self.memory.get("delegated")):
            role = "task"
        yield Entry(
            key or content.position_key(self.memory, stamp), role, text, times.from_iso(stamp)
        )


def _unwrap(text: str) -> tuple[str, bool]:
    """A tool's own output without the report around it, and whether the tool failed."""
    if text.startswith('{"output":') and (wrapped := records.parse(text.encode(errors="replace"))):
        return string(wrapped.get("output")), bool(
            mapping(wrapped.get("metadata")).get("exit_code")
        )
    report, found, rest = text.partition("Output:\n")
    if found and len(report) < 300 and (code := _EXIT_CODE.search(report)):
        return rest, code[1] != "0"
    return text, False
