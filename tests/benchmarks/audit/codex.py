"""The audit's own reading of Codex's rollouts."""

import json
import re
from pathlib import Path

from tests.benchmarks.audit import truth
from tests.benchmarks.audit.truth import Call, Conversation, Json, Place, Result, Words

_REQUEST = re.compile(r"\A\s*[#<].*?^## My request(?: for Codex)?:\s*", re.DOTALL | re.MULTILINE)
_BLOCK = re.compile(r"\s*<(\w+[-_][\w-]+)[^>]*>.*</\1>\s*", re.DOTALL)
_PLAN = "A previous agent produced the plan below"
_STATUS = re.compile(
    r'^(?:Process exited with code|Exit code:) (-?\d+)$|"exit_code": ?(-?\d+)', re.M
)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_REFUSAL = re.compile(r"[^\n]{0,80}rejected by user")
_FAILURE = re.compile(r"(apply_patch verification|write_stdin|exec_command) failed|failed to parse")
_SEARCH = re.compile(r"\b(rg|grep|which|command -v|config --get) ")
_STORED_OTHERWISE = {"update_plan", "request_user_input", "write_stdin"}
_COUNTS = "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"

Records = list[tuple[Place, Json]]


def read_all(home: Path) -> list[Conversation]:
    """Return every rollout in a HOME, without the history that it copies from another session."""
    root = home / ".codex"
    folders = root / "sessions", root / "archived_sessions"
    files = [file for folder in folders for file in folder.rglob("rollout-*.jsonl*")]
    imports = root / "external_agent_session_imports.json"
    imported = json.loads(imports.read_text())["records"] if imports.exists() else []
    copies = {one["imported_thread_id"] for one in imported if Path(one["source_path"]).exists()}
    payloads: dict[str, set[int]] = {}
    conversations = []
    for file in sorted(files, key=lambda file: file.name):
        found = Conversation("codex", "", file)
        records = list(truth.read_records(found))
        if not records or records[0][1].get("type") != "session_meta":
            continue
        meta = records[0][1]["payload"]
        found.session_id, found.cwd = meta["id"], meta.get("cwd", "")
        payloads.setdefault(meta["id"], set()).update(_fingerprint(one) for _, one in records)
        if (parent := meta.get("forked_from_id")) in payloads and not meta.get("history_base"):
            found.shares_with.add(parent)
            records = _drop_inherited(records, payloads[parent])
        if meta["id"] in copies:
            ends = [n for n, (_, one) in enumerate(records) if "SESSION IMPORTED>" in str(one)]
            records = records[ends[-1] + 1 :] if ends else records
        _Reader(found, isinstance(meta.get("source"), dict)).read(records)
        found.is_copy = meta["id"] in copies and not found.has_turns
        conversations.append(found)
    return conversations


def _fingerprint(record: Json) -> int:
    """Return a hash of what a record says, which a copy shares although its time differs."""
    return hash(str(record.get("payload")))


def _drop_inherited(records: Records, inherited: set[int]) -> Records:
    """Return a fork's records without the opening ones that repeat its parent's."""
    for n, (_, record) in enumerate(records[1:], 1):
        if _fingerprint(record) not in inherited:
            return records[n:]
    return []


class _Reader:
    """Reads one rollout into a conversation."""

    def __init__(self, found: Conversation, is_subagent: bool) -> None:
        """Prepare to fill in a conversation. What a subagent is told, no user typed."""
        self.found = found
        self.is_subagent = is_subagent
        self.calls: dict[str, Call] = {}
        self.arguments: dict[str, Json] = {}
        self.running: dict[str, Call] = {}  # by process id
        self.failed_ids: set[str] = set()  # of the calls that an event reports as failed
        self.turns: list[Place] = []
        self.working = False
        self.model = ""
        self.total: list[int] | None = None

    def read(self, records: Records) -> None:
        """Fill in the conversation from its records."""
        has_responses = any(record["type"] == "token_usage_record" for _, record in records)
        for place, record in records:
            payload = record.get("payload") or {}
            match record["type"], payload.get("type"):
                case "turn_context", _:
                    self.model = payload.get("model", self.model)
                case "token_usage_record", _:
                    counts = _counts(payload["usage"])
                    self._add_tokens(payload["response_id"], payload["model"], counts)
                case "event_msg", "token_count" if not has_responses and payload.get("info"):
                    self._read_token_count(payload["info"])
                case "event_msg", _:
                    self._read_event(place, payload)
                case "response_item", "message" if payload["role"] != "assistant":
                    self.found.notices[place.at] = "notices and injected blocks", place
                case "response_item", "function_call" | "custom_tool_call":
                    self._read_call(place, payload)
                case "response_item", "function_call_output" | "custom_tool_call_output":
                    self._read_output(place, payload)

    def _add_tokens(self, key: str, model: str, counts: list[int]) -> None:
        """Note a response's tokens. Codex's input includes the cached ones."""
        given, output, read, written = counts
        self.found.tokens[key] = truth.Tokens(model, given - read - written, output, read, written)

    def _read_token_count(self, info: Json) -> None:
        """Note what the thread's running total has gained.

        Codex repeats this event, and writes none for a response whose call is interrupted, so
        the sum of `last_token_usage` is not the total. A fork's total starts at its parent's.
        """
        total, counts = _counts(info["total_token_usage"]), _counts(info["last_token_usage"])
        if total == self.total:
            return
        if self.total and total[0] > self.total[0]:
            counts = [now - before for now, before in zip(total, self.total, strict=True)]
        self.total = total
        self._add_tokens(f"{self.found.session_id} {total}", self.model, counts)

    def _read_event(self, place: Place, event: Json) -> None:
        """Note what an event says of prompts, turns, rollbacks and calls."""
        item = event.get("item") or {}
        match item.get("type") if event["type"] == "item_completed" else event["type"]:
            case "user_message":
                self._read_prompt(place, event["message"])
            case "UserMessage":
                self._read_prompt(place, truth.text_of(item["content"]))
            case "agent_message" | "AgentMessage":
                self.found.has_turns = True
            case "task_started":
                self.working = True
                self.turns.append(place)
            case "task_complete" | "turn_aborted":
                self.working = False
            case "thread_rolled_back" if gone := self.turns[-event["num_turns"] :]:
                self.found.undone.append((gone[0], place))
                del self.turns[-len(gone) :]
            case "mcp_tool_call_end":
                if "Err" in event["result"] or event["result"]["Ok"].get("isError"):
                    self.failed_ids.add(event["call_id"])
            case "CommandExecution" if item["id"] not in self.calls:
                self._read_command_item(place, item)

    def _read_prompt(self, place: Place, text: str) -> None:
        """Note a message in the user's role as typed words, or as a notice."""
        found = self.found
        found.has_turns = True
        if not self.working:
            self.turns.append(place)
        if self.is_subagent:
            found.notices[place.at] = "subagents' tasks", place
        elif text.startswith(_PLAN):
            found.notices[place.at] = "plans", place
        elif (typed := _REQUEST.sub("", text).strip()) and not _BLOCK.fullmatch(typed):
            is_second = found.words and found.words[-1].place.line > self.turns[-1].line
            found.words.append(Words(place, truth.MID_TURN if is_second else truth.ORDINARY, typed))

    def _read_command_item(self, place: Place, item: Json) -> None:
        """Note a command that a script ran, which one event gives together with its result."""
        status = item.get("exit_code")
        call = Call(place, "", str(item["command"]), ended=place, statuses=(status,))
        call.outcomes = truth.FAILED if status else truth.OK
        if item.get("status") == "declined":
            call.outcomes, call.statuses = truth.REFUSED, (status, None)
        self.found.calls.append(call)
        self.found.results.append(Result(place, item.get("aggregated_output") or "", call))

    def _read_call(self, place: Place, payload: Json) -> None:
        """Note a call. An `exec` script is left out, since events give the calls that it makes."""
        if payload["name"] == "exec":
            return
        text = payload.get("arguments") or payload.get("input") or ""
        call = Call(place, payload["name"], text)
        call.optional = call.tool in _STORED_OTHERWISE or "recalletta" in str(payload)
        self.calls[payload["call_id"]] = call
        self.arguments[payload["call_id"]] = _parse_object(text)
        self.found.calls.append(call)

    def _read_output(self, place: Place, payload: Json) -> None:
        """Note a result, and how its call ended, or the command that its call polled."""
        if not (call := self.calls.get(payload["call_id"])):
            return
        arguments, text = self.arguments[payload["call_id"]], truth.text_of(payload["output"])
        header, divider, body = text.partition("\nOutput:\n")
        watched = None
        if call.tool == "write_stdin":
            watched = self.running.get(str(arguments.get("session_id")))
        self.found.results.append(Result(place, (body if divider else text)[:2000], call, watched))
        call.ended, call.outcomes = place, truth.OK
        if running := _RUNNING.search(header):
            self.running[running[1]] = watched or call
        elif status := _STATUS.search(header):
            command, code = watched or call, int(status[1] or status[2])
            command.ended, command.statuses = place, (code,)
            command.outcomes = truth.FAILED if code else truth.OK
            if code == 1 and not body.strip() and _SEARCH.search(command.text):
                command.outcomes |= truth.OK  # a search that finds nothing has not gone wrong
            if code and "\x03" in arguments.get("chars", ""):
                command.outcomes = truth.INTERRUPTED
            if watched:
                call.statuses = (None,) if code else (None, 0)
        elif text.startswith("aborted by user"):
            call.outcomes = truth.INTERRUPTED
        elif _REFUSAL.match(text):
            call.outcomes = truth.REFUSED
        elif _FAILURE.match(text) or payload["call_id"] in self.failed_ids:
            call.outcomes = truth.FAILED
        elif call.tool == "request_user_input":
            self._read_answers(place, arguments, _parse_object(text))

    def _read_answers(self, place: Place, arguments: Json, output: Json) -> None:
        """Note the user's answers to the agent's questions."""
        for question in arguments.get("questions", []):
            for answer in output.get("answers", {}).get(question["id"], {}).get("answers", []):
                typed = answer.removeprefix("user_note: ")
                self.found.words.append(Words(place, truth.ANSWER, typed, question["question"]))


def _counts(usage: Json) -> list[int]:
    """Return the input, output, cached and cache-writing tokens of a usage object."""
    return [usage.get(name) or 0 for name in _COUNTS]


def _parse_object(text: str) -> Json:
    """Return the JSON object in a text, or an empty one if the text is something else."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
