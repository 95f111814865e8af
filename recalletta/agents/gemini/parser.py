"""The parser of Gemini CLI's transcripts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from recalletta import files, times
from recalletta.agents import content, records
from recalletta.agents.content import as_count, as_object, as_objects, as_string
from recalletta.agents.gemini import tool_calls
from recalletta.agents.gemini.outline import Outline
from recalletta.agents.parser import (
    Event,
    ParsedMessage,
    Parser,
    Retraction,
    Rewind,
    UnknownRecord,
)
from recalletta.agents.records import Record
from recalletta.model import Json, Usage
from recalletta.text import strip_elements, strip_injected

_ADDED_TAGS = ("hook_context", "session_context", "loaded_context", "state_snapshot")
_ATTACHED_FILES = "--- Content from referenced files ---"
_INTERRUPTION_REPLY = "[The previous response was interrupted before it completed.]"
_COMPRESSION_REPLY = "Got it. Thanks for the additional context!"
# How the messages begin that Gemini writes in the user's name.
_OWN_MESSAGES = (
    "System: Potential loop detected.",
    "[System: You ",
    "Background execution update:",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "User has manually exited Plan Mode.",
    tool_calls.SHELL_COMMAND_PREFIX,
)
_CONTINUE_PROMPT = "Please continue."
_STEERING = re.compile(r"User steering update:\n<user_input>\n(.*)\n</user_input>")
_NOTICE_TYPES = ("info", "warning", "error")
_PART_KEYS = frozenset(
    (
        "text",
        "thought",
        "thoughtSignature",
        "functionCall",
        "functionResponse",
        "inlineData",
        "fileData",
    )
)


class GeminiParser(Parser):
    """Parses Gemini's change log, in which a message may be written again, patched or removed."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield the messages that a record adds or amends, and what it undoes.

        A header fills in the session's facts. Raise `UnknownRecord` for an unknown kind of record
        or message.
        """
        data = record.data or {}
        if "id" in data:
            yield from self._parse_messages([data])
        elif "sessionId" in data:
            self._parse_header(data)
            yield from _parse_title(data)
        elif "$set" in data:
            yield from self._parse_update(as_object(data["$set"]), record)
        elif "$patch" in data:
            yield from self._parse_patch(as_object(data["$patch"]), record)
        elif "$rewindTo" in data:
            yield from self._rewind(as_string(data["$rewindTo"]), record)
        else:
            raise UnknownRecord

    @cached_property
    def _outline(self) -> Outline:
        """Return the outline of the transcript, which is empty until it is extended."""
        return Outline(self.path)

    @cached_property
    def _output_folders(self) -> list[Path]:
        """Return the folders in which Gemini saves large outputs of this session, or its parent."""
        outputs = _find_project_folder(self.path) / "tool-outputs"
        ids = filter(None, (self.facts.session_id, self.facts.parent))
        return [outputs / re.sub(r"[^\w-]", "_", f"session-{each}") for each in ids]

    def _parse_header(self, header: Json) -> None:
        """Fill in the session's facts from the first header record."""
        facts = self.facts
        if facts.session_id:
            return
        facts.session_id = as_string(header.get("sessionId"))
        facts.started_at = times.from_iso(header.get("startTime"))
        facts.cwd = _find_project_root(self.path, header)
        if header.get("kind") == "subagent" and self.path.parent.name != "chats":
            facts.parent, facts.relation = self.path.parent.name, "subagent"

    def _parse_messages(self, messages: list[Json]) -> Iterator[ParsedMessage]:
        """Yield what the messages hold, and then raise `UnknownRecord` if one has an unknown shape."""
        for message in messages:
            key, at = as_string(message.get("id")), times.from_iso(message.get("timestamp"))
            if message.get("type") == "gemini":
                yield from self._parse_response(key, at, message)
            elif message.get("type") == "user":
                yield from self._parse_user_message(key, at, message)
        if not all(map(_is_understood, messages)):
            raise UnknownRecord

    def _parse_response(self, key: str, at: int | None, message: Json) -> Iterator[ParsedMessage]:
        """Yield a response's reply, tokens, tool calls and results."""
        text = content.join_text(message.get("content"))
        if text not in ("", _INTERRUPTION_REPLY, _COMPRESSION_REPLY):
            yield ParsedMessage(key, "reply", text, at)
        if tokens := as_object(message.get("tokens")):
            yield content.build_usage(key, at, _to_usage(as_string(message.get("model")), tokens))
        for number, call in enumerate(as_objects(message.get("toolCalls"))):
            call_key = as_string(call.get("id")) or f"{key}:{number}"
            yield from tool_calls.parse_call(call, call_key, at, self._output_folders)

    def _parse_user_message(
        self, key: str, at: int | None, message: Json
    ) -> Iterator[ParsedMessage]:
        """Yield the prompt, `!command` or compression's summary in a message of the user's role.

        In a subagent, the first prompt is remembered and yielded as a task, and later ones are
        dropped.
        """
        sent = content.join_text(message.get("content"))
        yield from tool_calls.parse_shell_command(key, sent, at)
        if _is_snapshot(sent) and not message.get("displayContent"):
            yield _build_summary(message)
        elif text := typed_text(message):
            if self.facts.relation != "subagent":
                yield ParsedMessage(key, "prompt", text, at)
            elif self.memory.setdefault("task", key) == key:  # the rest are unmarked reminders
                yield ParsedMessage(key, "task", text, at)

    def _parse_update(self, update: Json, record: Record) -> Iterator[Event]:
        """Yield the title in a `$set` record, and the messages of a list that it writes anew."""
        yield from _parse_title(update)
        if listed := as_objects(update.get("messages")):
            self._outline.extend_to(record)
            yield from self._parse_compression()
            originals = [m for m in listed if m.get("id") not in self._outline.copies]
            # Known prompts go first, since one that follows a result counts as an answer to it.
            originals.sort(key=lambda message: not self._is_known_prompt(message, record))
            yield from self._parse_messages(originals)

    def _is_known_prompt(self, message: Json, record: Record) -> bool:
        """Return whether a message has the user's role, and stood in a record before this one."""
        entry = self._outline.entries.get(as_string(message.get("id")))
        return bool(entry and entry.type == "user" and entry.start < record.start)

    def _parse_patch(self, patch: Json, record: Record) -> Iterator[Event]:
        """Yield the replies that a `$patch` record changes, and what a compression means.

        A prompt is never amended, because a patch has the text that was sent, not what was typed.
        """
        for update in as_objects(patch.get("updates")):
            if text := typed_text(update):
                self._outline.extend_to(record)
                key = as_string(update.get("id"))
                entry = self._outline.entries.get(key)
                if entry and entry.type == "gemini" and key not in self._outline.copies:
                    yield ParsedMessage(key, "reply", text, None, amends=True)
        if patch.get("removeIds"):
            self._outline.extend_to(record)
            yield from self._parse_compression()

    def _parse_compression(self) -> Iterator[Event]:
        """If the outline's last record ended a compression, retract its copies and yield its summary.

        The originals stay stored. Repeated tool calls keep their ids, so they were never stored
        twice.
        """
        copies = self._outline.new_copies
        for key in copies:
            yield from map(Retraction, (key, f"call:{key}", f"output:{key}"))
        if copies:
            starts = (self._outline.entries[key].start for key in copies[:2])
            summary, reply = (records.read_record_at(self.path, s) for s in starts)
            if content.join_text(reply.get("content")) == _COMPRESSION_REPLY:
                yield _build_summary(summary)

    def _rewind(self, target: str, record: Record) -> Iterator[Rewind]:
        """Yield the undoing of the message `target` and all later ones; nothing if it is unknown.

        Gemini itself drops a response whose calls were all refused. The user did not undo that.
        """
        self._outline.extend_to(record)
        entry = self._outline.entries.get(target)
        if entry and not entry.has_calls:
            yield Rewind(entry.start)


def typed_text(message: Json) -> str:
    """Return what the user typed in a message, or "" if Gemini wrote the message itself.

    When Gemini prompts itself, `displayContent` repeats what the user typed before.
    """
    sent, shown = (content.join_text(message.get(name)) for name in ("content", "displayContent"))
    if steering := _STEERING.match(sent):
        return strip_injected(steering[1])
    has_results = any("functionResponse" in part for part in as_objects(message.get("content")))
    if has_results or sent.startswith(_OWN_MESSAGES) or (shown and sent == _CONTINUE_PROMPT):
        return ""
    text = strip_elements(strip_injected(shown or sent), _ADDED_TAGS)
    return text.partition(_ATTACHED_FILES)[0].strip()


def _is_understood(message: Json) -> bool:
    """Return whether a message is a notice, or a known kind whose content has only known parts."""
    if message.get("type") not in ("user", "gemini"):
        return message.get("type") in _NOTICE_TYPES
    parts = message.get("content")
    if parts is None:
        return bool(message.get("toolCalls") or message.get("tokens"))
    return all(
        isinstance(part, str) or _PART_KEYS & as_object(part).keys()
        for part in (parts if isinstance(parts, list) else [parts])
    )


def _is_snapshot(text: str) -> bool:
    """Return whether a text has the form in which Gemini's model summarises a conversation."""
    text = text.strip()
    is_opened = text.startswith(("<state_snapshot>", "<scratchpad>"))
    return is_opened and text.endswith("</state_snapshot>")


def _build_summary(message: Json) -> ParsedMessage:
    """Return a compression's first message as a summary.

    It has a key of its own, so that the message is retracted as a prompt even where no summary may
    be stored.
    """
    text = content.extract_tagged_text(content.join_text(message.get("content")), "state_snapshot")
    at = times.from_iso(message.get("timestamp"))
    return ParsedMessage(f"summary:{message.get('id')}", "summary", text, at)


def _parse_title(metadata: Json) -> Iterator[ParsedMessage]:
    """Yield the line by which Gemini lists the session, if the metadata has one, as its title."""
    if summary := as_string(metadata.get("summary")):
        title = content.build_title(summary, None)
        title.tool = "agent"
        yield title


def _to_usage(model: str, tokens: Json) -> Usage:
    """Return Gemini's token counts as ours. Its input has the cached ones, its output no thoughts."""
    cached = as_count(tokens.get("cached"))
    return Usage(
        model,
        input=max(0, as_count(tokens.get("input")) - cached) + as_count(tokens.get("tool")),
        output=as_count(tokens.get("output")) + as_count(tokens.get("thoughts")),
        cache_read=cached,
    )


def _find_project_folder(transcript: Path) -> Path:
    """Return the folder in which Gemini keeps a project's `chats` and other files."""
    return next((p.parent for p in transcript.parents if p.name == "chats"), transcript.parent)


def _find_project_root(transcript: Path, header: Json) -> str:
    """Return the session's folder from Gemini's `.project_root` or `projects.json`.

    Failing those, return the header's first directory, or "". The transcript itself has only a hash
    of the folder.
    """
    project = _find_project_folder(transcript)
    with suppress(OSError, ValueError):
        return files.decode((project / ".project_root").read_bytes()).strip()
    with suppress(OSError):
        known = records.read_json_document(project.parent.parent / "projects.json") or {}
        for folder, slug in as_object(known.get("projects")).items():
            digest = sha256(folder.encode(errors="replace")).hexdigest()
            if slug == project.name or digest == header.get("projectHash"):
                return folder
    return next(iter(content.text_parts(header.get("directories"))), "")
