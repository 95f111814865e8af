"""Turns Codex's messages into prompts, replies, plans and summaries, once each, and follows rollbacks."""

import re
from collections.abc import Iterator

from recalletta import times
from recalletta.agents import content
from recalletta.agents.codex import user_text
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import ParsedMessage, Retraction, Rewind, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json, MessageType

_PROPOSED_PLAN = re.compile(
    r"^<proposed_plan>[ \t]*\n(.*?)(?:^</proposed_plan>|\Z)", re.MULTILINE | re.DOTALL
)
_SUMMARY_PREAMBLE = re.compile(r"\AAnother language model[^\n]*\n?")
_MEDIA_PART = re.compile("image|audio|file|skill|mention|encrypted", re.IGNORECASE)
_MAX_UNPAIRED = 8
_MAX_TURNS = 500  # how far back a rollback can reach


class Conversation:
    """Parses what the user and the model said, keeping its state in the parser's memory.

    Codex writes most messages twice: as a response item, which is the model's view, and as an
    event, which is the user interface's.
    """

    def __init__(self, memory: Json) -> None:
        self._memory = memory

    def note_delegated(self) -> None:
        """Remember that an agent or Codex itself, and not the user, prompts this session."""
        self._memory["delegated"] = True

    def parse_event(self, record: Record, event: Json) -> Iterator[ParsedMessage]:
        """Yield the message of a `user_message` or `agent_message` event.

        Raise `UnknownRecord` if it has none.
        """
        parts = _read_parts(event.get("message"))
        if event["type"] == "agent_message":
            yield from self._build_reply(record, "", parts, "event")
        else:
            yield from self._build_request(record, "", parts, "event")

    def parse_item(self, record: Record, item: Json) -> Iterator[ParsedMessage]:
        """Yield the message of a completed `UserMessage`, `AgentMessage` or `Plan` item."""
        key = as_string(item.get("id"))
        if item["type"] == "Plan":
            text = as_string(item.get("text")).strip()
            if text and not self._pair_or_remember("assistant", text, "event"):
                yield self._build(record, key, "plan", text)
        elif item["type"] == "AgentMessage":
            yield from self._build_reply(record, key, _read_parts(item.get("content")), "event")
        else:
            yield from self._build_request(record, key, _read_parts(item.get("content")), "event")

    def parse_response(self, record: Record, item: Json) -> Iterator[ParsedMessage]:
        """Yield the message of a response item, unless it is a summary, inherited or context.

        Raise `UnknownRecord` for an unknown role or content.
        """
        metadata = as_object(as_object(record.data).get("metadata"))
        role, key = item.get("role"), as_string(item.get("id"))
        is_repeated = metadata.get("compaction_output") or metadata.get("inherited_user_message")
        if is_repeated or role in ("developer", "system"):
            return
        if role not in ("user", "assistant"):
            raise UnknownRecord
        parts = _read_parts(item.get("content"))
        if role == "assistant":
            yield from self._build_reply(record, key, parts, "response")
            return
        passthrough = as_object(item.get("internal_chat_message_metadata_passthrough"))
        if isinstance(kinds := passthrough.get("content_item_kinds"), list):
            parts = [part for part, kind in zip(parts, kinds, strict=False) if kind == "user.text"]
        else:
            kept = user_text.drop_boilerplate(parts)
            parts = [part for part in kept if not user_text.is_injected(part)]
            if kept and not (parts or key):
                # Parser 1 stored this record, and the keys of later ones depend on it.
                content.next_position_key(self._memory, _get_timestamp(record))
        if any(parts):
            yield from self._build_request(record, key, parts, "response")

    def parse_agent_mail(self, record: Record, item: Json) -> Iterator[ParsedMessage]:
        """Yield what another agent sent to this subagent as a task, unless it is encrypted.

        A subagent's report to its parent is left out, since its own session has it.
        """
        parts = as_objects(item.get("content"))
        if self._memory.get("delegated") and all("text" in part for part in parts):
            key = as_string(item.get("id")) or f"mail:{_get_timestamp(record)}"
            yield self._build(record, key, "task", content.join_text(parts))

    def parse_goal(self, record: Record, event: Json) -> Iterator[ParsedMessage]:
        """Yield a new objective that the user set with /goal as a prompt, and remember it.

        An update that names a turn comes from the agent.
        """
        objective = as_string(as_object(event.get("goal")).get("objective")).strip()
        fingerprint = content.fingerprint(objective)
        if not objective or fingerprint == self._memory.get("goal"):
            return
        self._memory["goal"] = fingerprint
        is_from_agent = event.get("turnId") or event.get("turn_id")
        if not (is_from_agent or self._memory.get("delegated")):
            yield self._build(record, f"goal:{_get_timestamp(record)}", "prompt", objective)

    def parse_compaction(
        self, record: Record, payload: Json
    ) -> Iterator[ParsedMessage | Retraction]:
        """Yield the summary of a `compacted` record, if it is plain text.

        Older versions first write the summary as a reply, which is retracted.
        """
        text = _SUMMARY_PREAMBLE.sub("", as_string(payload.get("message"))).strip()
        if not text:
            return
        fingerprint, key = self._memory.pop("last_reply", (None, ""))
        if fingerprint == content.fingerprint(text):
            yield Retraction(key)
        yield self._build(record, f"summary:{_get_timestamp(record)}", "summary", text)

    def roll_back(self, event: Json) -> Iterator[Rewind]:
        """Yield the rewind of the turns that a `thread_rolled_back` event undoes, and forget them."""
        turns = self._memory.get("turns", [])
        count = min(content.as_count(event.get("num_turns")), len(turns))
        if count:
            start = turns[-count]
            del turns[-count:]
            self._memory["unpaired"] = []
            yield Rewind(start)

    def _build_request(
        self, record: Record, key: str, parts: list[str], written_as: str
    ) -> Iterator[ParsedMessage]:
        """Yield a prompt, task or pasted plan, unless it is boilerplate or a second copy.

        Remember that a turn begins here, even if the user sent only an image.
        """
        typed = user_text.drop_boilerplate(parts)
        if any(parts) and not typed:
            return
        kind, text = user_text.classify(typed)
        if self._pair_or_remember("user", text, written_as):
            return
        self._memory["turns"] = [*self._memory.get("turns", []), record.start][-_MAX_TURNS:]
        if kind == "prompt" and self._memory.get("delegated"):
            kind = "task"
        if text:
            yield self._build(record, key, kind, text)

    def _build_reply(
        self, record: Record, key: str, parts: list[str], written_as: str
    ) -> Iterator[ParsedMessage]:
        """Yield a reply and the plan that it proposes, each unless it is a second copy.

        A reply that the user interface has not shown is remembered, as it may prove a summary.
        """
        text = "\n".join(filter(None, parts))
        plans = _PROPOSED_PLAN.findall(text) if "<proposed_plan>" in text else []
        reply = (_PROPOSED_PLAN.sub("", text) if plans else text).strip()
        self._memory.pop("last_reply", None)
        if reply and not self._pair_or_remember("assistant", reply, written_as):
            message = self._build(record, key, "reply", reply)
            if written_as == "response":
                self._memory["last_reply"] = [content.fingerprint(reply), message.key]
            yield message
        plan = "\n".join(plans).strip()
        if plan and not self._pair_or_remember("assistant", plan, written_as):
            yield self._build(record, f"plan:{key}" if key and reply else key, "plan", plan)

    def _build(self, record: Record, key: str, kind: MessageType, text: str) -> ParsedMessage:
        """Return a message with its record's time. An empty `key` is made from the record's
        position, which is counted in the memory.
        """
        timestamp = _get_timestamp(record)
        key = key or content.next_position_key(self._memory, timestamp)
        return ParsedMessage(key, kind, text, times.from_iso(timestamp))

    def _pair_or_remember(self, role: str, text: str, written_as: str) -> bool:
        """Return True if a message is the second copy of a recent one, and forget that one. Else
        remember this message.

        `written_as` is "event" or "response", and only a message of the same role and text that was
        written the other way counts.
        """
        unpaired = self._memory.get("unpaired", [])
        fingerprint = content.fingerprint(text)
        twin = [role, fingerprint, "event" if written_as == "response" else "response"]
        if twin in unpaired:
            unpaired.remove(twin)
            return True
        same_role = [earlier for earlier in unpaired if earlier[0] == role]
        self._memory["unpaired"] = [*same_role, [role, fingerprint, written_as]][-_MAX_UNPAIRED:]
        return False


def _get_timestamp(record: Record) -> str:
    """Return a record's time as it is written, or "" if it has none."""
    return as_string(as_object(record.data).get("timestamp"))


def _read_parts(body: object) -> list[str]:
    """Return the text of each part of a message's content, which is "" for an image or the like.

    Raise `UnknownRecord` if it has no text, and something other than attachments.
    """
    parts = body if isinstance(body, list) else [body]
    texts = [content.join_text(part) for part in parts]
    if not any(texts) and not all(map(_is_known_part, parts)):
        raise UnknownRecord
    return texts


def _is_known_part(part: object) -> bool:
    """Return whether a part of a message is text or an attachment."""
    fields = as_object(part)
    is_text = isinstance(part, str) or isinstance(fields.get("text"), str)
    return is_text or bool(_MEDIA_PART.search(as_string(fields.get("type"))))
