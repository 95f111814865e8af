"""The parser of Antigravity's transcripts."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from recalletta import times
from recalletta.agents import content, records
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json, Stopped
from recalletta.text import strip_elements

FULL_NAME = "transcript_full.jsonl"
SHORTENED_NAME = "transcript.jsonl"

_LOGS = os.path.join(".system_generated", "logs")
_ADDED_TAGS = ("ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE")
_EDIT_TOOLS = ("write_to_file", "replace_file_content", "multi_replace_file_content")
_ARGUMENTS = {"CommandLine": "command", "TargetFile": "file_path", "AbsolutePath": "file_path"}
_MAX_REMEMBERED_CALLS = 64
# Context that Antigravity adds for the model. The last three say what the user did in the editor.
_CONTEXT_TYPES = (
    "CONVERSATION_HISTORY",
    "DIRECTORY_RULES",
    "EPHEMERAL_MESSAGE",
    "KNOWLEDGE_ARTIFACTS",
    "KNOWLEDGE_GENERATION",
    "SYSTEM_MESSAGE",
    "CODE_ACTION",
    "RUN_COMMAND",
    "VIEW_FILE",
)
_RESULT_TIMES = re.compile(r"\A(?:(?:Created|Completed) At: .*\n?)+")
_EXIT_STATUS = re.compile(
    r"\s*The command (?:completed successfully|(?:failed with exit code:|exited with code) (-?\d{1,10}))"
)
_REFUSAL = re.compile(r"user (?:denied|rejected|declined)", re.I)
_ANSWER_LABEL = re.compile(r"^A(\d{1,3}): ", re.M)
_NO_ANSWERS = ("User Skipped", "User Timed Out")
_OBJECTIVE = re.compile(r"^# USER Objective:\n(.+)", re.M)


class AntigravityParser(Parser):
    """Parses Antigravity's records, which have no id or folder. The file's path names the session."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield a record's prompt, its reply and tool calls, a pending call's result, or a summary.

        Also set the session's id, and keep the pending calls in `memory`. Raise `UnknownRecord` for
        a record with no `source`, or with content of an unknown kind.
        """
        data = record.data or {}
        if not as_string(data.get("source")):
            raise UnknownRecord
        self.facts.session_id = conversation_id(str(self.path))
        kind, timestamp = data.get("type"), data.get("created_at")
        key, at = content.next_position_key(self.memory, timestamp), times.from_iso(timestamp)
        text = content.join_text(data.get("content"))
        if data["source"] == "MODEL" and kind == "PLANNER_RESPONSE":
            yield ParsedMessage(key, "reply", text, at)
            yield from self._parse_calls(key, at, record)
        elif data["source"] == "MODEL" or kind == "ERROR_MESSAGE":
            yield from self._parse_result(key, at, data)
        else:
            self._skip_step(data.get("step_index"))
            if kind == "USER_INPUT":
                yield ParsedMessage(
                    key, "prompt" if is_prompt(data) else "task", typed_text(data), at
                )
            elif kind == "CHECKPOINT":
                yield from _parse_checkpoint(key, at, text)
            elif text and kind not in _CONTEXT_TYPES:
                raise UnknownRecord
        if data.get("content") and not text:
            raise UnknownRecord

    def _parse_calls(self, key: str, at: int | None, record: Record) -> Iterator[ParsedMessage]:
        """Yield a response's calls and any plan that they write, and make them the pending calls."""
        data = record.data or {}
        step = data.get("step_index")
        pending = self.memory["pending"] = []
        self.memory["response"] = record.start
        for number, call in enumerate(as_objects(data.get("tool_calls"))):
            tool, arguments = as_string(call.get("name")), self._get_arguments(call)
            yield content.build_call(f"{key}:{number}", at, tool, arguments, tool in _EDIT_TOOLS)
            if number < _MAX_REMEMBERED_CALLS:
                result_step = step + 1 + number if type(step) is int else -1
                pending.append({"key": key, "number": number, "tool": tool, "step": result_step})
            named = as_object(arguments)
            path = as_string(named.get("file_path")).replace("\\", "/")
            if path.endswith(f"/{self.facts.session_id}/implementation_plan.md"):
                plan = as_string(named.get("CodeContent"))
                yield ParsedMessage(
                    f"plan:{key}:{number}", "plan", plan, at, quotes=f"call:{key}:{number}"
                )

    def _get_arguments(self, call: Json) -> object:
        """Return a call's arguments under our names. The shortened transcript encodes each twice."""
        arguments = call.get("args")
        if self.path.name == SHORTENED_NAME and isinstance(arguments, dict):
            arguments = {name: _decode_argument(value) for name, value in arguments.items()}
        return content.rename_arguments(arguments, _ARGUMENTS)

    def _skip_step(self, step: object) -> None:
        """Expect the pending results one step later, if a step that is no result took their place."""
        for call in self.memory.get("pending", ()):
            if type(step) is int and call["step"] >= step:
                call["step"] += 1

    def _parse_result(self, key: str, at: int | None, data: Json) -> Iterator[ParsedMessage]:
        """Yield a result and any answers of the user's in it, and remove its call from the pending.

        Calls have no ids, but their results take the steps after the response, in order. Where no
        step's number fits, the result is the oldest call's.
        """
        pending = self.memory.get("pending", [])
        fitting = [each for each in pending if each["step"] == data.get("step_index")]
        call: Json = next(iter(fitting or pending), {})
        if call:
            pending.remove(call)
        text = content.join_text(data.get("content") or data.get("error"))
        text = _RESULT_TIMES.sub("", text)
        status = data.get("exit_code")
        if call.get("tool") == "run_command" and (ended := _EXIT_STATUS.match(text)):
            status = int(ended[1] or 0)
        is_error = data.get("status") == "ERROR" or data.get("type") == "ERROR_MESSAGE"
        stopped: Stopped | None = None
        if data.get("status") in ("CANCELED", "INTERRUPTED"):
            stopped = "interrupted"
        elif is_error and status is None and _REFUSAL.search(text):
            stopped = "refused"
        failed = is_error or bool(status)
        result = content.build_result(
            key, at, call.get("tool"), text, failed, exit_status=status, stopped=stopped
        )
        result.call_key = f"call:{call['key']}:{call['number']}" if call else ""
        yield result
        if call.get("tool") == "ask_question" and text.startswith("A1: "):
            yield from self._parse_answers(key, at, call["number"], text)

    def _parse_answers(
        self, key: str, at: int | None, call_number: int, text: str
    ) -> Iterator[ParsedMessage]:
        """Yield each answer in a result of `ask_question`, with its question reread from the call."""
        response = records.read_record_at(self.path, self.memory["response"])
        arguments = self._get_arguments(as_objects(response.get("tool_calls"))[call_number])
        questions = as_objects(as_object(arguments).get("questions"))
        asked = {str(n): as_string(q.get("question")) for n, q in enumerate(questions, 1)}
        _, *parts = _ANSWER_LABEL.split(text)
        for number, answer in zip(parts[::2], parts[1::2], strict=True):
            if answer.strip() and not answer.startswith(_NO_ANSWERS):
                said = content.format_answer(asked.get(number, ""), answer)
                yield ParsedMessage(f"answer:{key}:{number}", "prompt", said, at)


def _decode_argument(value: object) -> object:
    """Return the value that a string of JSON encodes, even if it was cut short; else the value."""
    if isinstance(value, str):
        for whole in (value, f'{value}"'):
            with suppress(ValueError):
                return json.loads(whole, strict=False)
    return value


def _parse_checkpoint(key: str, at: int | None, text: str) -> Iterator[ParsedMessage]:
    """Yield the objective in a checkpoint as the title, and the checkpoint as a summary.

    Checkpoint 0 is no summary: every session gets it after its first response.
    """
    if objective := _OBJECTIVE.search(text):
        title = content.build_title(objective[1], at)
        title.tool = "agent"
        yield title
    if not text.startswith("{{ CHECKPOINT 0 }}"):
        yield ParsedMessage(key, "summary", text[objective.start() :] if objective else text, at)


def is_prompt(record: Json) -> bool:
    """Return whether a record is input that the user typed."""
    return (record.get("source"), record.get("type")) == ("USER_EXPLICIT", "USER_INPUT")


def typed_text(record: Json) -> str:
    """Return the text of a prompt record, without the wrapping that Antigravity adds."""
    text = content.extract_tagged_text(content.join_text(record.get("content")), "USER_REQUEST")
    return strip_elements(text, _ADDED_TAGS).strip()


def conversation_id(path: str) -> str:
    """Return a session's id, which is the name of a folder in its transcript's path."""
    above, is_in_place, _ = path.rpartition(os.sep + _LOGS)
    return os.path.basename(above if is_in_place else os.path.dirname(path))
