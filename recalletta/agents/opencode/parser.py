"""The parser of the records that `offsets.py` builds from opencode's database or JSON files."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from recalletta.agents import content
from recalletta.agents.content import as_count, as_object, as_objects, as_string
from recalletta.agents.opencode import json_files, tool_parts
from recalletta.agents.parser import Event, ParsedMessage, Parser, Rewind, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json, Usage

_OTHER_PARTS = (
    *("agent", "compaction", "file", "patch", "reasoning", "retry", "snapshot"),
    *("step-finish", "step-start", "subtask", "tool"),
)
# The name of a session that has none yet, or of a fork, which only repeats its parent's.
_PLACEHOLDER_TITLE = re.compile(r"(New|Child) session( - \d{4}-\S+)?|.* \(fork #\d+\)", re.DOTALL)
_SUBAGENT_SUFFIX = re.compile(r" \(@\S+ subagent\)$")
# opencode stores a command as its expanded template. These are the templates that can be told
# from typed text.
_SKILL_ENDING = re.compile(
    r"\n\nBase directory for this skill: (.+)\n"
    r"Relative paths in this skill .* base directory\.(?s:(.*))"
)
_INIT_TEMPLATE = re.compile(
    r"Create or update `AGENTS.md` for this repository\.\n.*?\(honor these\):\n(.*?)\n## How to",
    re.DOTALL,
)


class OpencodeParser(Parser):
    """Parses one opencode session: a header record, a record for each message, and its state."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Fill in the facts from the header, or yield the events of a message or of the state.

        What a fork copied from its parent is skipped. Raise `UnknownRecord` for any other record.
        """
        data = record.data or {}
        if data.get("type") == "session":
            self._parse_header(data)
        elif data.get("type") == "message":
            yield from self._find_rewinds(record, data)
            self.facts.now_in = as_string(data.get("folder")) or self.facts.now_in
            yield from self._parse_unless_copied(data)
        elif data.get("type") == "state":
            yield from self._parse_state(data)
        else:
            raise UnknownRecord

    def _parse_header(self, header: Json) -> None:
        """Fill in the session's facts from its header record."""
        facts = self.facts
        facts.session_id = self.path.name.removesuffix(".json")
        facts.now_in = as_string(header.get("folder"))
        facts.cwd, facts.started_at = facts.cwd or facts.now_in, int(header["created"])
        if parent := as_string(header.get("parent")):
            facts.parent, facts.relation = parent, "subagent"
        elif original := as_string(header.get("forked_from")):
            facts.parent, facts.relation = original, "fork"

    def _find_rewinds(self, record: Record, message: Json) -> Iterator[Rewind]:
        """Yield a rewind of the gap before a prompt, and bring back a message that was reverted.

        opencode deletes reverted turns at the next prompt, which leaves that gap. A message that is
        still reverted is undone again by the state record.
        """
        if message["info"].get("role") == "user" and message["previous_end"] < record.start:
            yield Rewind(message["previous_end"], is_deleted=True)
        if record.start >= self.memory.get("undone_from", record.end):
            yield Rewind(record.start, record.end, undone=False)

    def _parse_state(self, state: Json) -> Iterator[Event]:
        """Yield a rewind of the last turns if they are reverted or deleted, and the session's title.

        The memory keeps where those turns begin. opencode does not record who wrote a title, so it
        counts as the agent's.
        """
        start, end = state["undone"]
        self.memory.pop("undone_from", None)
        if start < end:
            self.memory["undone_from"] = start
            yield Rewind(start, end)
        title = as_string(state.get("title"))
        if title and state["at"] and not _PLACEHOLDER_TITLE.fullmatch(title):
            message = content.build_title(_SUBAGENT_SUFFIX.sub("", title), state["at"])
            message.tool = "agent"
            yield message

    def _parse_unless_copied(self, message: Json) -> Iterator[ParsedMessage]:
        """Yield the messages in a record, unless a fork copied the record from its parent.

        A fork begins with copies that are older than itself. They only move its `forked_at`.
        """
        facts = self.facts
        is_older = message["created"] < (facts.started_at or 0) and not message.get("is_backdated")
        for entry in self._parse_message(message):
            if facts.relation == "fork" and is_older:
                facts.forked_at = max(facts.forked_at or 0, entry.at or 0)
            else:
                yield entry

    def _parse_message(self, message: Json) -> Iterator[ParsedMessage]:
        """Yield what a user's message or an assistant's response holds.

        Raise `UnknownRecord` for another role, or after the known parts if one is not understood.
        Keys are made from times, which a fork keeps, and not from ids, which it changes.
        """
        info, parts = message["info"], as_objects(message["parts"])
        created = int(message["created"])
        key = f"{created}.{message['tie']}"
        if info.get("role") == "user":
            yield from self._parse_request(key, parts, created)
        elif info.get("role") == "assistant":
            yield from self._parse_response(key, info, parts, created)
            if usage := _read_usage(info):
                yield content.build_usage(key, created, usage)
        else:
            raise UnknownRecord
        if not all(map(_is_understood, message["parts"])):
            raise UnknownRecord

    def _parse_request(self, key: str, parts: list[Json], at: int) -> Iterator[ParsedMessage]:
        """Yield a user's prompt, or in a subagent a task.

        Of a command that can be recognised, the prompt is `/name arguments` and the template is a
        task.
        """
        texts = [unquote_prompt(text) for text in map(_visible_text, parts) if text]
        commands = [as_string(p.get("command")) for p in parts if p.get("type") == "subtask"]
        text = "\n".join([*texts, *(f"/{name}" for name in commands if name)])
        if not text:
            return
        if self.facts.relation == "subagent":
            yield ParsedMessage(key, "task", text, at)
        elif command := _recover_command(text):
            yield ParsedMessage(key, "prompt", command, at)
            yield ParsedMessage(f"template:{key}", "task", text, at)
        else:
            yield ParsedMessage(key, "prompt", text, at)

    def _parse_response(
        self, key: str, info: Json, parts: list[Json], created: int
    ) -> Iterator[ParsedMessage]:
        """Yield a response's replies, tool calls and results, or the summary of a compaction."""
        if info.get("summary") is True:
            text = "\n\n".join(filter(None, map(_visible_text, parts)))
            if text and not info.get("error"):
                yield ParsedMessage(f"summary:{key}", "summary", text, created)
            return
        is_json = json_files.is_session_file(self.path)
        data_folder = json_files.get_data_folder(self.path) if is_json else self.path.parents[1]
        for number, part in enumerate(parts):
            if text := _visible_text(part):
                at = tool_parts.read_time(part, "end") or created
                yield ParsedMessage(f"{key}:{number}", "reply", text, at)
            elif part.get("type") == "tool":
                yield from tool_parts.parse(f"{key}:{number}", part, created, data_folder)


def _is_understood(part: Json | None) -> bool:
    """Return whether a part has a known type and shape, or is too bare to hold conversation."""
    if part is None:
        return False
    if part.get("type") == "text":
        return isinstance(part.get("text"), str)
    return part.get("type") in _OTHER_PARTS or not any(
        isinstance(value, str | list | dict)
        for name, value in part.items()
        if name not in ("type", "id", "messageID", "sessionID", "time")
    )


def _read_usage(info: Json) -> Usage | None:
    """Return a response's model and tokens, or None while it has used none."""
    tokens = as_object(info.get("tokens"))
    cache = as_object(tokens.get("cache"))
    usage = Usage(
        as_string(info.get("modelID")) or "unknown",
        input=as_count(tokens.get("input")),
        output=as_count(tokens.get("output")) + as_count(tokens.get("reasoning")),
        cache_read=as_count(cache.get("read")),
        cache_write=as_count(cache.get("write")),
    )
    return usage if usage != Usage(usage.model) else None


def _recover_command(text: str) -> str:
    """Return the command that the user typed, if a text is an expanded skill or `/init`; else ""."""
    if skill := _SKILL_ENDING.search(text):
        return f"/{PurePath(skill[1]).name} {skill[2].strip()}".strip()
    if init := _INIT_TEMPLATE.match(text):
        return f"/init {init[1].strip()}".strip()
    return ""


def _visible_text(part: Json) -> str:
    """Return the text of a message's part, or "" if the part is not text, or is synthetic or ignored."""
    is_visible = part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    return as_string(part.get("text")) if is_visible else ""


def unquote_prompt(text: str) -> str:
    """Remove the quotes that `opencode run` puts around a prompt with spaces."""
    inner = text[1:-1]
    is_quoted = text == f'"{inner}"' and " " in inner and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else text
