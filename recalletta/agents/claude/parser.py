"""The parser of Claude Code's transcripts."""

import re
from collections.abc import Iterator
from pathlib import Path

from recalletta import times
from recalletta.agents import content
from recalletta.agents.claude import SCRIPTED_ENTRYPOINTS
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, SessionFacts, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json
from recalletta.text import strip_elements, strip_injected

_BOOKKEEPING = frozenset(
    """agent-name ai-title api-request api-request-blob api-request-route api-request-shape
    atis-latch attachment bridge-session call-started cost-state custom-title ended-by-model
    file-history-delta file-history-snapshot last-prompt memory-mode mode permission-mode pr-link
    progress queue-operation summary system tools-used worktree-state""".split()  # noqa: SIM905
)
_EDIT_TOOLS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_ADDED_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "user-prompt-submit-hook")
NOT_TYPED = (
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<task-notification>",
    "[Request interrupted by user",
    "This session is being continued from a previous conversation",
)
# Text relayed from another agent or a chat service, for records with no `origin` or `source`.
RELAYED = re.compile(
    r"<(agent-message|channel source=|coordinator-relay|cross-session-message|teammate-message)|"
    r"(Another Claude|A peer) session sent a message"
)
_TAGGED = re.compile(
    r"<(command-name|command-args|bash-input|bash-stdout|bash-stderr)>(.*?)</\1>", re.S
)
_MAX_REMEMBERED_PROMPTS = 16


class ClaudeParser(Parser):
    """Parses Claude Code's records.

    Prompts are buffered until the next reply, because in a fork only the reply says which session
    a prompt was copied from.
    """

    def __init__(self, path: Path, facts: SessionFacts, memory: Json) -> None:
        """Resume from the saved `facts` and `memory`, with an empty buffer of prompts."""
        super().__init__(path, facts, memory)
        self._buffer: list[ParsedMessage] = []
        self._span = 0, 0  # the start and end of the current record

    def feed(self, record: Record) -> Iterator[Event]:
        """Update the session's facts from a record, and yield the messages that it completes.

        A prompt is buffered until the next reply, or until too many wait. Bookkeeping records yield
        nothing. Raise `UnknownRecord` for an unknown type.
        """
        data = record.data or {}
        kind = data.get("type")
        self._span = record.start, record.end
        if len(self._buffer) > _MAX_REMEMBERED_PROMPTS:
            yield from self.flush()
        if kind == "assistant":
            yield from self._parse_assistant_record(data)
        elif kind == "user":
            yield from self._parse_user_record(data)
        elif kind == "attachment":
            self._buffer_queued_prompt(data)
        elif kind == "queue-operation" and data.get("operation") == "enqueue":
            # The same words were typed again, so their next record is not a second copy.
            self._recent_prompts.pop(str(content.fingerprint(as_string(data.get("content")))), None)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord

    @property
    def has_buffered_messages(self) -> bool:
        """Return whether prompts are still waiting for their reply."""
        return bool(self._buffer)

    def flush(self) -> Iterator[Event]:
        """Yield the prompts that have no reply yet, and empty the buffer."""
        return self._flush_buffer(None)

    def _flush_buffer(self, owner: str | None) -> Iterator[ParsedMessage]:
        """Yield and remove the buffered prompts.

        Those with no owner get `owner`: the session that a fork copied them from, or None for this
        one.
        """
        buffered, self._buffer = self._buffer, []
        for message in buffered:
            message.owner = message.owner or owner
            yield message

    @property
    def _recent_prompts(self) -> Json:
        """Return the dict in `memory` of how each recent prompt was written: "record" or
        "attachment".

        Its keys are the prompts' fingerprints. It is created if missing.
        """
        return self.memory.setdefault("prompts", {})  # type: ignore[no-any-return]

    def _update_facts(self, data: Json) -> None:
        """Update the facts from a record: the current folder, the branch, and whether a script
        prompted.

        The session's id, its first folder and whether it is unattended are set only once.
        """
        facts = self.facts
        if not facts.session_id:
            self._identify_session(data)
        facts.now_in = as_string(data.get("cwd")) or facts.now_in
        is_scripted = as_string(data.get("entrypoint")).startswith(SCRIPTED_ENTRYPOINTS)
        facts.has_scripted_prompt |= is_scripted
        if not facts.cwd:
            facts.cwd = facts.now_in
            facts.unattended = is_scripted
        if (branch := as_string(data.get("gitBranch"))) not in ("", "HEAD"):
            facts.branch = branch

    def _identify_session(self, data: Json) -> None:
        """Set the session's id in the facts: the record's `sessionId`, else the file's name.

        A subagent's records name its parent, so it gets the file's name, and that parent is
        recorded.
        """
        facts = self.facts
        session_id = as_string(data.get("sessionId"))
        if data.get("isSidechain") and session_id and self.path.stem.startswith("agent-"):
            facts.session_id = self.path.stem
            facts.parent, facts.relation = session_id, "subagent"
        else:
            facts.session_id = session_id or self.path.stem

    def _read_key_and_time(self, data: Json) -> tuple[str, int | None]:
        """Return a record's key and time. With no `uuid`, the key comes from a counter that
        `memory` keeps.
        """
        timestamp = data.get("timestamp")
        key = as_string(data.get("uuid")) or content.next_position_key(self.memory, timestamp)
        return key, times.from_iso(timestamp)

    def _record_fork(self, data: Json, at: int | None) -> str | None:
        """If a record was copied from another session, record in the facts that this one forked
        from it.

        Return that session's id; `at` becomes the time of the fork. Return None, and change
        nothing, if the record names no other session or this session is a subagent.
        """
        facts = self.facts
        origin = data.get("requestSessionId") or as_object(data.get("forkedFrom")).get("sessionId")
        is_copy = isinstance(origin, str) and origin != facts.session_id
        if not is_copy or facts.relation == "subagent":
            return None
        facts.parent, facts.relation, facts.forked_at = origin, "fork", at
        return origin

    def _parse_assistant_record(self, data: Json) -> Iterator[ParsedMessage]:
        """Update the facts, any fork included, and yield the buffered prompts, the reply and its
        tool calls.

        For an API error or a synthetic reply, only the prompts are yielded. If a fork copied the
        record, the messages belong to the original session.
        """
        self._update_facts(data)
        key, at = self._read_key_and_time(data)
        owner = self.memory["owner"] = self._record_fork(data, at)
        yield from self._flush_buffer(owner)
        message = as_object(data.get("message"))
        if data.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        blocks = message.get("content")
        if text := content.join_text(blocks):
            yield ParsedMessage(key, "reply", text, at, owner=owner)
        for block in as_objects(blocks):
            if block.get("type") == "tool_use":
                yield self._parse_tool_call(block, key, at)

    def _parse_tool_call(self, block: Json, record_key: str, at: int | None) -> ParsedMessage:
        """Return the call in a `tool_use` block, and remember its tool for the result."""
        call_id = as_string(block.get("id")) or record_key
        tool = as_string(block.get("name"))
        content.remember_call(self.memory, call_id, tool)
        call = content.build_call(call_id, at, tool, block.get("input"), tool in _EDIT_TOOLS)
        call.owner = self.memory["owner"]
        return call

    def _parse_user_record(self, data: Json) -> Iterator[ParsedMessage]:
        """Update the facts, yield the record's tool results, and buffer its prompt.

        The text of a meta record or a compaction summary is not a prompt.
        """
        self._update_facts(data)
        key, at = self._read_key_and_time(data)
        blocks = as_object(data.get("message")).get("content")
        for block in as_objects(blocks):
            if block.get("type") == "tool_result":
                yield self._parse_tool_result(block, key, at)
        if not (data.get("isMeta") or data.get("isCompactSummary")):
            self._buffer_user_input(key, at, data, blocks, "record")

    def _parse_tool_result(self, block: Json, record_key: str, at: int | None) -> ParsedMessage:
        """Return the result in a `tool_result` block, and drop its call from the parser's memory.

        If a fork copied the result, it belongs to the original session, and `at` becomes the fork's
        time.
        """
        call_id = as_string(block.get("tool_use_id")) or record_key
        tool = content.pop_call_tool(self.memory, call_id)
        text = strip_additions(content.join_text(block.get("content")))
        result = content.build_result(call_id, at, tool, text, bool(block.get("is_error")))
        result.owner = self.memory.get("owner")
        if result.owner and at:
            self.facts.forked_at = at
        return result

    def _buffer_queued_prompt(self, data: Json) -> None:
        """Update the facts and buffer the prompt, if an attachment holds one typed while the agent
        worked.

        Any other attachment is ignored.
        """
        queued = as_object(data.get("attachment"))
        is_prompt = queued.get("commandMode", "prompt") == "prompt"
        if queued.get("type") == "queued_command" and is_prompt:
            self._update_facts(data)
            key, at = self._read_key_and_time(data)
            self._buffer_user_input(key, at, data | queued, queued.get("prompt"), "attachment")

    def _buffer_user_input(
        self, key: str, at: int | None, data: Json, blocks: object, written_as: str
    ) -> None:
        """Add the user's input in the content `blocks` of the record `data` to the buffer, as one
        message.

        It is a task in a subagent or if no person sent it, a tool call or result if it is a
        `!command` or its output, and otherwise a prompt. Empty text, Claude Code's own text and a
        duplicate are dropped. `written_as` is "record" or "attachment", and is remembered to spot
        duplicates. If the record was copied from another session, this session is recorded as its
        fork.
        """
        origin = as_object(data.get("origin")).get("kind", "human")
        if origin in ("task-notification", "auto-continuation"):
            return
        parts = (strip_additions(part).strip() for part in content.text_parts(blocks))
        text = "\n".join(part for part in parts if part)
        if not text:
            return
        in_subagent = self.facts.relation == "subagent" or data.get("isSidechain")
        is_task = in_subagent or origin != "human" or RELAYED.match(text)
        owner = self._record_fork(data, at)
        message = ParsedMessage(key, "task" if is_task else "prompt", text, at, owner=owner)
        is_command = text.startswith("<") and self._convert_command(message)
        if not is_command and (
            text.startswith(NOT_TYPED) or self._pair_or_remember_prompt(text, written_as)
        ):
            return
        message.buffered_from = *self._span, self.facts.now_in
        self._buffer.append(message)

    def _convert_command(self, message: ParsedMessage) -> bool:
        """Rewrite a message in place if it is a tagged command, and return whether it was.

        A `!command` becomes a Bash call, its output becomes that call's result, and a slash command
        with arguments becomes the plain text `/name arguments`.
        """
        text = message.text
        tagged = dict(_TAGGED.findall(text[:100_000]))
        arguments = tagged.get("command-args", "").strip()
        if text.startswith("<bash-input>"):
            message.type, message.tool = "call", "Bash"
            message.command = tagged.get("bash-input", "")
            message.text = f"Bash {message.command}"
            self.memory["typed_call"] = message.key
        elif text.startswith("<bash-std"):
            message.type, message.tool = "output", "Bash"
            message.text = "\n".join(tagged.values())
            message.call_key = self.memory.pop("typed_call", "")
        elif text.startswith("<command-") and arguments:
            message.text = f"{tagged.get('command-name', '')} {arguments}"
        else:
            return False
        return True

    def _pair_or_remember_prompt(self, text: str, written_as: str) -> bool:
        """Return True if a prompt duplicates a recent one, and forget that one. Else remember this
        prompt.

        A queued prompt may be written twice. `written_as` is "attachment" or "record", and only a
        prompt that was written the other way counts. A new "record" clears the remembered prompts
        first.
        """
        prompts = self._recent_prompts
        fingerprint = str(content.fingerprint(text))
        if prompts.pop(fingerprint, written_as) != written_as:
            return True
        if written_as == "record" or len(prompts) >= _MAX_REMEMBERED_PROMPTS:
            prompts.clear()
        prompts[fingerprint] = written_as
        return False


def strip_additions(text: str) -> str:
    """Remove our injected context, and the tagged text that Claude Code adds, from a message."""
    if "</" in text:
        text = strip_elements(strip_injected(text), _ADDED_TAGS)
    return text
