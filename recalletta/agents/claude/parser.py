"""The parser of Claude Code's transcripts."""

from collections.abc import Iterator
from pathlib import Path

from recalletta import times
from recalletta.agents import content, records
from recalletta.agents.claude import results, structure, user_text
from recalletta.agents.claude.facts import record_fork, update_facts
from recalletta.agents.claude.prompt_queue import PromptQueue
from recalletta.agents.claude.rewinds import RewindFinder
from recalletta.agents.content import as_count, as_object, as_objects, as_string
from recalletta.agents.parser import (
    Event,
    ParsedMessage,
    Parser,
    Retraction,
    SessionFacts,
    UnknownRecord,
)
from recalletta.agents.records import Record
from recalletta.model import STRUCTURE_TYPES, Json, MessageType, Usage

_BOOKKEEPING = frozenset(
    """agent-color agent-setting api-request api-request-blob api-request-route api-request-shape
    atis-latch attribution-snapshot bridge-session call-started content-replacement cost-state
    declined-call ended-by-model file-history-delta file-history-snapshot fork-context-ref
    last-prompt memory-mode mode permission-mode progress relocated speculation-accept system tag
    task-summary tools-used worktree-state""".split()  # noqa: SIM905
)
_EDIT_TOOLS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_MAX_BUFFERED = 16


class ClaudeParser(Parser):
    """Parses Claude Code's records.

    Prompts are buffered until the next reply, because in a fork only the reply says which session
    a prompt was copied from. Messages that follow a buffered prompt wait too, to keep their order.
    """

    def __init__(self, path: Path, facts: SessionFacts, memory: Json) -> None:
        """Resume from the saved `facts` and `memory`, with an empty buffer."""
        super().__init__(path, facts, memory)
        self._buffer: list[ParsedMessage] = []
        self._span = 0, 0  # the start and end of the current record
        self._queue = PromptQueue(memory)
        self._rewinds = RewindFinder(path, memory)
        self._tasks = structure.TaskList(path, memory)

    def feed(self, record: Record) -> Iterator[Event]:
        """Update the session's facts from a record, and yield the events that it completes.

        A prompt is buffered until the next reply, or until too many messages wait. Bookkeeping
        records yield nothing. Raise `UnknownRecord` for an unknown type or shape.
        """
        data = record.data or {}
        kind = data.get("type")
        self._span = record.start, record.end
        if len(self._buffer) > _MAX_BUFFERED:
            yield from self.flush()
        if rewind := self._rewinds.follow(record):
            yield from self.flush()
            yield rewind
        if kind == "assistant":
            yield from self._parse_assistant_record(data)
        elif kind == "user":
            yield from self._parse_user_record(data)
        elif kind == "attachment":
            yield from self._parse_attachment(data)
        elif kind == "queue-operation" and data.get("operation") == "popAll":
            text = user_text.read_text(data.get("content"))
            yield from self._retract_absorbed(self._queue.take_back(text))
        elif kind == "queue-operation":
            self._buffer_absorbed_prompts(record)
        elif kind in structure.TITLE_FIELDS:
            yield from self._parse_title(data, record.start)
        elif kind == "pr-link":
            yield from self._parse_link(data)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord
        if self.facts.cwd and (early := self.memory.pop("early_title", None)):
            self._span = record.start, early[1]
            yield from self._parse_title(records.read_record_at(self.path, early[0]), early[0])

    @property
    def has_buffered_messages(self) -> bool:
        """Return whether prompts are still waiting for their reply."""
        return bool(self._buffer)

    def flush(self) -> Iterator[Event]:
        """Yield the messages that have no reply yet, and empty the buffer."""
        return self._flush_buffer(None)

    def _flush_buffer(self, owner: str | None) -> Iterator[ParsedMessage]:
        """Yield and remove the buffered messages.

        Those with no owner get `owner`: the session that a fork copied them from, or None for this
        one. A name or a link is always this session's.
        """
        buffered, self._buffer = self._buffer, []
        for message in buffered:
            if message.type not in STRUCTURE_TYPES:
                message.owner = message.owner or owner
            yield message

    def _add_to_buffer(self, message: ParsedMessage) -> None:
        """Buffer a message of the current record."""
        message.buffered_from = *self._span, self.facts.now_in
        self._buffer.append(message)

    def _yield_in_order(self, message: ParsedMessage) -> Iterator[ParsedMessage]:
        """Yield a message of the current record, or buffer it if earlier ones are waiting."""
        self._add_to_buffer(message)
        if len(self._buffer) == 1:
            yield self._buffer.pop()

    def _read_key_and_time(self, data: Json) -> tuple[str, int | None]:
        """Return a record's key and time. With no `uuid`, the key comes from a counter that
        `memory` keeps.
        """
        timestamp = data.get("timestamp")
        key = as_string(data.get("uuid")) or content.next_position_key(self.memory, timestamp)
        return key, times.from_iso(timestamp)

    def _parse_assistant_record(self, data: Json) -> Iterator[ParsedMessage]:
        """Update the facts, and yield the buffered messages, the reply, its calls and its tokens.

        For an API error or a synthetic reply, only the buffered messages are yielded. If a fork
        copied the record, the messages belong to the original session.
        """
        update_facts(self.facts, data, self.path)
        key, at = self._read_key_and_time(data)
        owner = self.memory["owner"] = record_fork(self.facts, data, at)
        yield from self._flush_buffer(owner)
        self._queue.note_reply()
        message = as_object(data.get("message"))
        if data.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        blocks = _get_content(data)
        found = []
        if text := content.join_text(blocks):
            found.append(ParsedMessage(key, "reply", text, at))
        for block in as_objects(blocks):
            if block.get("type") == "tool_use":
                found += self._parse_tool_call(block, key, at)
        if usage := _parse_usage(message):
            found.append(content.build_usage(as_string(message.get("id")) or key, at, usage))
        for parsed in found:
            parsed.owner = owner
            yield parsed

    def _parse_tool_call(self, block: Json, record_key: str, at: int | None) -> list[ParsedMessage]:
        """Return the call in a `tool_use` block, with any plan or to-do list. Remember its tool."""
        call_id = as_string(block.get("id")) or record_key
        tool, arguments = as_string(block.get("name")), block.get("input")
        content.remember_call(self.memory, call_id, tool)
        if tool == "ExitPlanMode" and (plan := as_string(as_object(arguments).get("plan"))):
            self.memory["plan"] = content.fingerprint(plan)
            proposed = ParsedMessage(f"plan:{call_id}", "plan", plan, at)
            return [proposed, content.build_call(call_id, at, tool, {})]
        call = content.build_call(call_id, at, tool, arguments, tool in _EDIT_TOOLS)
        if tool == "TodoWrite":
            return [call, structure.parse_todos(as_object(arguments), at)]
        return [call]

    def _parse_user_record(self, data: Json) -> Iterator[Event]:
        """Update the facts, yield the record's tool results, and buffer its other messages.

        The text of a meta record, such as a skill's body, is dropped.
        """
        update_facts(self.facts, data, self.path)
        key, at = self._read_key_and_time(data)
        blocks = _get_content(data)
        tool_results = [b for b in as_objects(blocks) if b.get("type") == "tool_result"]
        for block in tool_results:
            yield from self._parse_tool_result(block, data, key, at)
        if data.get("isMeta"):
            return
        if not (text := user_text.read_text(blocks)):
            if not tool_results and any(b.get("type") == "image" for b in as_objects(blocks)):
                self._rewinds.begin_turn(self._span[0])
        elif data.get("isCompactSummary") or text.startswith(user_text.SUMMARY_OPENING):
            owner = record_fork(self.facts, data, at)
            summary = user_text.read_summary(text)
            self._add_to_buffer(ParsedMessage(key, "summary", summary, at, owner=owner))
        elif tool_results:  # typed while allowing the call
            self._buffer_input(key, at, data, text)
        else:
            typed = user_text.restore_typed_form(text)
            is_copy = self._queue.is_second_copy(typed, "record")
            yield from self._retract_absorbed(self._queue.deliver(typed, "record"))
            if not is_copy and self._buffer_input(key, at, data, text):
                self._rewinds.begin_turn(self._span[0])

    def _parse_tool_result(
        self, block: Json, data: Json, record_key: str, at: int | None
    ) -> Iterator[ParsedMessage]:
        """Yield a `tool_result` block's result, with any plan or to-do list. Buffer the user's words.

        Its call is dropped from the parser's memory. If a fork copied the result, it belongs to the
        original session, and `at` becomes the fork's time.
        """
        call_id = as_string(block.get("tool_use_id")) or record_key
        tool = content.pop_call_tool(self.memory, call_id)
        owner = self.memory.get("owner")
        if owner and at:
            self.facts.forked_at = at
        found = [results.parse_result(block, data, call_id, tool, at, self.path)]
        if tool == "ExitPlanMode":
            plan = as_string(as_object(data.get("toolUseResult")).get("plan"))
            if plan and content.fingerprint(plan) != self.memory.get("plan"):  # edited, or new
                found.append(ParsedMessage(f"approved:{call_id}", "plan", plan, at))
        elif tool in ("TaskCreate", "TaskUpdate"):
            found += filter(None, [self._tasks.apply(data, self._span[0], at)])
        for message in found:
            message.owner = owner
            yield from self._yield_in_order(message)
        for number, words in enumerate(results.list_user_words(block, data, tool)):
            text = user_text.read_text(words)
            self._buffer_typed(f"said:{call_id}:{number}", at, text, owner)

    def _parse_attachment(self, data: Json) -> Iterator[Event]:
        """Update the facts and buffer the prompt, if an attachment holds a queued one.

        The copy that was stored from the queue is retracted, since this one says who sent it.
        """
        queued = as_object(data.get("attachment"))
        if queued.get("type") != "queued_command":
            return
        text = user_text.read_text(queued.get("prompt"))
        yield from self._retract_absorbed(self._queue.deliver(text, "attachment"))
        if queued.get("commandMode", "prompt") == "prompt":
            update_facts(self.facts, data, self.path)
            key, at = self._read_key_and_time(data)
            if text and not self._queue.is_second_copy(text, "attachment"):
                self._buffer_input(key, at, data | queued, text)

    def _buffer_absorbed_prompts(self, record: Record) -> None:
        """Apply a queue operation, and buffer the prompts that it absorbs into the running turn.

        Each takes this record's place in the session. Pauses apply to it as of when it was typed.
        """
        for prompt in self._queue.apply(record, self.facts.now_in):
            data = records.read_record_at(self.path, prompt.start)
            key, at = self._read_key_and_time(data)
            self._queue.remember_absorbed(prompt, key)
            count = len(self._buffer)
            self._buffer_input(key, at, data, user_text.read_text(data.get("content")))
            for message in self._buffer[count:]:
                message.buffered_from = record.start, prompt.end, prompt.folder

    def _retract_absorbed(self, key: str | None) -> Iterator[Retraction]:
        """Retract the prompt that was stored from the queue under `key`, if any, even if buffered."""
        if key:
            keys = key, f"pasted:{key}"
            self._buffer = [message for message in self._buffer if message.key not in keys]
            yield from map(Retraction, keys)

    def _buffer_input(self, key: str, at: int | None, data: Json, text: str) -> bool:
        """Buffer the messages in `text`, which was sent in the user's place by the record `data`.

        Return whether the user sent it. It is a task in a subagent or if no person sent it.
        Notifications and built-in commands are dropped. The facts get any fork, and the session
        that made a pasted plan.
        """
        origin = as_object(data.get("origin")).get("kind", "human")
        plan = user_text.parse_plan(text, is_marked=bool(data.get("planContent")))
        if text.startswith("<command-"):
            text = user_text.format_slash_command(text)
        is_automatic = origin in ("task-notification", "auto-continuation") or data.get("isMeta")
        if not text or (is_automatic and not plan):
            return False
        owner = record_fork(self.facts, data, at)
        in_subagent = self.facts.relation == "subagent" or data.get("isSidechain")
        is_sent_by_program = origin != "human" or data.get("promptSource") == "system"
        if plan:
            if plan.planned_in != self.facts.session_id:
                self.facts.planned_in = self.facts.planned_in or plan.planned_in
            self._add_to_buffer(ParsedMessage(key, "plan", plan.plan, at, owner=owner))
            self._buffer_typed(f"said:{key}", at, plan.feedback, owner)
        elif text.startswith(("<bash-input>", "<bash-std")):
            self._add_to_buffer(self._parse_shell_command(key, at, text, owner))
        elif in_subagent or is_sent_by_program or user_text.RELAYED.match(text):
            self._add_to_buffer(ParsedMessage(key, "task", text, at, owner=owner))
            return False
        else:
            self._buffer_typed(key, at, text, owner)
        return True

    def _buffer_typed(self, key: str, at: int | None, text: str, owner: str | None) -> None:
        """Buffer the user's words as a prompt, and what they pasted as a task, which teaches no rule."""
        typed, pasted = user_text.split_pasted(text)
        parts: list[tuple[str, MessageType, str]] = [
            (key, "prompt", typed),
            (f"pasted:{key}" if typed else key, "task", pasted),
        ]
        for part_key, kind, part in parts:
            if part:
                self._add_to_buffer(ParsedMessage(part_key, kind, part, at, owner=owner))

    def _parse_shell_command(
        self, key: str, at: int | None, text: str, owner: str | None
    ) -> ParsedMessage:
        """Return a `!command` as a Bash call and remember it, or its output as that call's result."""
        tags = user_text.read_tags(text)
        if text.startswith("<bash-input>"):
            self.memory["typed_call"] = key
            command = tags["bash-input"]
            call = ParsedMessage(key, "call", f"Bash {command}", at, "Bash", owner=owner)
            call.command = command
            return call
        output = ParsedMessage(key, "output", "\n".join(tags.values()), at, "Bash", owner=owner)
        output.call_key = self.memory.pop("typed_call", "")
        return output

    def _parse_title(self, data: Json, offset: int) -> Iterator[ParsedMessage]:
        """Yield the name in the title record at `offset`, if it is a new name of this session.

        Before the session's folder is known, its privacy is not, so the record is only remembered.
        """
        if data.get("sessionId") not in (None, self.facts.session_id, self.path.stem):
            return
        if self.facts.cwd:
            if title := structure.parse_title(data, offset, self.path, self.memory):
                yield from self._yield_in_order(title)
        elif data["type"] == "custom-title":
            self.memory["early_title"] = self._span
        elif data["type"] != "summary":
            self.memory.setdefault("early_title", self._span)

    def _parse_link(self, data: Json) -> Iterator[ParsedMessage]:
        """Yield the address in a `pr-link` record, unless it repeats the last one, and note it."""
        url = as_string(data.get("prUrl"))
        if url and self.facts.cwd and self.memory.get("link") != content.fingerprint(url):
            self.memory["link"] = content.fingerprint(url)
            at = times.from_iso(data.get("timestamp"))
            yield from self._yield_in_order(ParsedMessage(f"link:{url}", "link", url, at))


def _get_content(data: Json) -> object:
    """Return the content of a record's message. Raise `UnknownRecord` if it has another shape."""
    blocks = as_object(data.get("message")).get("content")
    if not isinstance(blocks, str | list) and not content.text_parts(blocks):
        raise UnknownRecord
    return blocks


def _parse_usage(message: Json) -> Usage | None:
    """Return the model and tokens of the response that a message is part of, if it has them."""
    tokens = as_object(message.get("usage"))
    if not tokens:
        return None
    return Usage(
        model=as_string(message.get("model")),
        input=as_count(tokens.get("input_tokens")),
        output=as_count(tokens.get("output_tokens")),
        cache_read=as_count(tokens.get("cache_read_input_tokens")),
        cache_write=as_count(tokens.get("cache_creation_input_tokens")),
    )
