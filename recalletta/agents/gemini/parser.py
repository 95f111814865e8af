"""The parser of Gemini CLI's transcripts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from recalletta import files, times
from recalletta.agents import content, records
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, Retraction, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json
from recalletta.text import strip_elements, strip_injected

_ADDED_TAGS = ("hook_context", "session_context", "loaded_context", "state_snapshot")
_ATTACHED_FILES = "--- Content from referenced files ---"
_STOCK_REPLY = "[The previous response was interrupted before it completed.]"
_NUDGES = ("System: Potential loop detected.", "[System: You ")
_CONTINUE_PROMPT = "Please continue."
_STEERING = re.compile(r"User steering update:\n<user_input>\n(.*)\n</user_input>")
_SHELL_COMMAND_PREFIX = "I ran the following shell command:\n```sh\n"
_SHELL_OUTPUT_PREFIX = "\n```\n\nThis produced the following result:\n```\n"
_EDIT_TOOLS = ("write_file", "replace")
_BURST_MS = 2000


class GeminiParser(Parser):
    """Parses Gemini's change log, in which a message may be written again, patched or removed."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield the messages that a record adds or amends, and retractions of those that it
        removes.

        A header fills in the session's facts. Raise `UnknownRecord` for an unknown kind.
        """
        data = record.data or {}
        if "id" in data:
            yield from self._parse_message(data)
        elif "sessionId" in data:
            self._parse_header(data)
        elif "$set" in data:
            for message in as_objects(as_object(data["$set"]).get("messages")):
                yield from self._parse_message(message)
        elif "$patch" in data:
            yield from self._parse_patch(as_object(data["$patch"]), record.start)
        elif "$rewindTo" in data:
            yield from self._rewind(data["$rewindTo"], record.start)
        else:
            raise UnknownRecord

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

    def _parse_message(self, message: Json) -> Iterator[ParsedMessage]:
        """Yield a message's prompt or reply, then its tool calls and results.

        In a subagent, the first prompt is remembered and yielded as a task, and later ones are
        dropped.
        """
        key, at = as_string(message.get("id")), times.from_iso(message.get("timestamp"))
        if message.get("type") == "gemini":
            if (text := content.join_text(message.get("content"))) not in ("", _STOCK_REPLY):
                yield ParsedMessage(key, "reply", text, at)
        elif message.get("type") == "user" and (text := typed_text(message)):
            if self.facts.relation != "subagent":
                yield ParsedMessage(key, "prompt", text, at)
            elif self.memory.setdefault("task", key) == key:  # the rest are unmarked reminders
                yield ParsedMessage(key, "task", text, at)
        yield from _parse_tool_calls(message, at)

    def _rewind(self, target: str, position: int) -> Iterator[Retraction]:
        """Yield retractions of the message `target` and all later ones, with their tool calls and
        results.

        The file is reread up to the byte offset `position`. An unknown `target` yields nothing.
        """
        outline = self._read_outline(position)
        ids = list(outline)
        if target in ids:
            for message_id in ids[ids.index(target) :]:
                yield from map(Retraction, [message_id, *outline[message_id]["tools"]])

    def _parse_patch(self, patch: Json, position: int) -> Iterator[Event]:
        """Yield the text changes in a `$patch` record, and retractions of what a `/compress` has
        added.

        `position` is the record's byte offset.
        """
        for update in as_objects(patch.get("updates")):
            if text := typed_text(update):
                yield ParsedMessage(as_string(update.get("id")), "reply", text, None, amends=True)
        if removed := patch.get("removeIds"):
            yield from self._undo_compression(removed, position)

    def _undo_compression(self, removed: list[str], position: int) -> Iterator[Retraction]:
        """Yield retractions of the summary, stock reply and repeated messages that `/compress` just
        wrote.

        Those follow the last of the `removed` ids, before the byte offset `position`. Nothing is
        yielded unless they were written in one burst. The `removed` originals stay stored, and
        repeated tool calls keep their ids, so they were never stored twice.
        """
        outline = self._read_outline(position)
        added = list(takewhile(lambda key: key not in removed, reversed(outline)))[::-1]
        kinds = [outline[key]["type"] for key in added]
        written_at = [outline[key]["at"] or 0 for key in added]
        is_burst = len(added) < len(outline) and kinds[:2] == ["user", "gemini"]
        if is_burst and max(written_at) - min(written_at) < _BURST_MS:
            yield from map(Retraction, added)

    def _read_outline(self, position: int) -> dict[str, Json]:
        """Reread the file up to the byte offset `position`, and return each message's type, time
        and tool keys by id.

        This is seldom needed, so it is not kept in the parser's memory.
        """
        outline: dict[str, Json] = {}
        for record in takewhile(lambda r: r.start < position, records.read_json_lines(self.path)):
            data = record.data or {}
            for message in as_objects(as_object(data.get("$set")).get("messages")) or [data]:
                if key := as_string(message.get("id")):
                    outline[key] = {
                        "type": message.get("type"),
                        "at": times.from_iso(message.get("timestamp")),
                        "tools": [entry.key for entry in _parse_tool_calls(message, None)],
                    }
        return outline


def typed_text(message: Json) -> str:
    """Return what the user typed in a message, or "" if Gemini wrote the message itself.

    When Gemini prompts itself, `displayContent` repeats what the user typed before.
    """
    sent, shown = (content.join_text(message.get(name)) for name in ("content", "displayContent"))
    if sent.startswith((*_NUDGES, _SHELL_COMMAND_PREFIX)) or (shown and sent == _CONTINUE_PROMPT):
        return ""
    text = strip_elements(strip_injected(shown or sent), _ADDED_TAGS)
    text = text.partition(_ATTACHED_FILES)[0].strip()
    return steering[1] if (steering := _STEERING.match(text)) else text


def _parse_tool_calls(message: Json, at: int | None) -> Iterator[ParsedMessage]:
    """Yield each tool call in a message, followed by its result. A user's `!command` counts as a
    call.
    """
    if message.get("type") == "user":
        yield from _parse_shell_command(as_string(message.get("id")), message.get("content"), at)
    for number, call in enumerate(as_objects(message.get("toolCalls"))):
        key = as_string(call.get("id")) or f"{message.get('id')}:{number}"
        tool = as_string(call.get("name"))
        yield content.build_call(key, at, tool, call.get("args"), tool in _EDIT_TOOLS)
        answers = [
            as_object(part.get("functionResponse")) for part in as_objects(call.get("result"))
        ]
        responses = [as_object(answer.get("response")) for answer in answers]
        text = "\n".join(as_string(r.get("output") or r.get("error")) for r in responses)
        text = text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
        failed = call.get("status") == "error" or "\nExit Code: " in text.replace("Code: 0", "")
        yield content.build_result(
            key, times.from_iso(call.get("timestamp")) or at, tool, text, failed
        )


def _parse_shell_command(key: str, parts: object, at: int | None) -> Iterator[ParsedMessage]:
    """Yield the call and result of a `!command` that the user ran, if the message is one.

    Gemini records the command and its output as if the user had typed them.
    """
    if (text := content.join_text(parts)).startswith(_SHELL_COMMAND_PREFIX):
        ran, _, printed = (
            text.removeprefix(_SHELL_COMMAND_PREFIX)
            .removesuffix("\n```")
            .partition(_SHELL_OUTPUT_PREFIX)
        )
        ran, printed = (re.sub(r"\\([\\`])", r"\1", part) for part in (ran, printed))
        yield content.build_call(key, at, "run_shell_command", ran)
        yield content.build_result(key, at, "run_shell_command", printed, False)


def _find_project_root(transcript: Path, header: Json) -> str:
    """Return the session's folder from Gemini's `.project_root` or `projects.json`.

    Failing those, return the header's first directory, or "". The transcript itself has only a hash
    of the folder.
    """
    project = next((p.parent for p in transcript.parents if p.name == "chats"), transcript.parent)
    with suppress(OSError, ValueError):
        return files.decode((project / ".project_root").read_bytes()).strip()
    with suppress(OSError):
        known = records.read_json_document(project.parent.parent / "projects.json") or {}
        for folder, slug in as_object(known.get("projects")).items():
            digest = sha256(folder.encode(errors="replace")).hexdigest()
            if slug == project.name or digest == header.get("projectHash"):
                return folder
    return next(iter(content.text_parts(header.get("directories"))), "")
