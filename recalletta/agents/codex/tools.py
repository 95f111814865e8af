"""Pairs Codex's tool calls with their results, and follows commands that outlive their calls."""

import re
from collections.abc import Iterator
from pathlib import Path

from recalletta import times
from recalletta.agents import content, records
from recalletta.agents.codex import items
from recalletta.agents.codex.outcomes import Outcome, parse_json, read_outcome
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.agents.records import Record
from recalletta.model import Json

# These run or resume other tools. Where items report those, these calls add nothing.
_INDIRECT_TOOLS = ("exec", "write_stdin", "wait")
_QUESTION_TOOL = "request_user_input"
_POLL_IN_SCRIPT = re.compile(r"tools\.write_stdin\(\s*\{[^}]*?session_id\W+(\d+)")
_CONTROL_C = "\x03"
_MAX_REMEMBERED = 64


class ToolCalls:
    """Parses calls and results. In the parser's memory it keeps:

    - `open`, by id, the calls that await a result: their tool, and what else the result needs;
    - `jobs`, by Codex's id for them, the commands that still run: their call, tool and status.
    """

    def __init__(self, path: Path, memory: Json) -> None:
        self._path, self._memory = path, memory

    def note_items(self) -> None:
        """Remember that this file also reports its tools' work as completed items."""
        self._memory["items"] = True

    def parse_call(self, record: Record, item: Json) -> Iterator[ParsedMessage]:
        """Yield a tool call, and the to-do list that it may set. Remember it for its result."""
        tool = as_string(item.get("name")) or "shell"
        namespace = as_string(item.get("namespace"))
        if namespace.startswith("mcp__"):
            tool = f"{namespace.rstrip('_')}__{tool}"
        if self._memory.get("items") and tool in _INDIRECT_TOOLS:
            return
        timestamp = as_object(record.data).get("timestamp")
        key = as_string(item.get("call_id")) or content.next_position_key(self._memory, timestamp)
        arguments, at = _read_arguments(item), times.from_iso(timestamp)
        call: Json = {"tool": tool}
        if job := _find_polled_job(tool, arguments):
            call |= {"polls": job, "stops": as_object(arguments).get("chars") == _CONTROL_C}
        elif tool == _QUESTION_TOOL:
            call["offset"] = record.start
        self._remember("open", key, call)
        yield content.build_call(key, at, tool, arguments)
        if tool == "update_plan" and (steps := as_objects(as_object(arguments).get("plan"))):
            todos = ((as_string(s.get("step")), s.get("status") == "completed") for s in steps)
            yield content.build_todos(todos, at)

    def parse_output(self, item: Json, at: int | None) -> Iterator[ParsedMessage]:
        """Yield a tool's result and forget its call, unless an item has reported it.

        Also yield the user's answers to a question, and the progress of a command that was polled.
        A command that is still running is remembered.
        """
        key = as_string(item.get("call_id"))
        call = self._memory.get("open", {}).pop(key, {})
        if not call and self._memory.get("items"):
            return
        tool, output = call.get("tool"), item.get("output")
        text = content.join_text(as_object(output).get("content", output))
        outcome = read_outcome(tool or "", text)
        outcome.failed |= call.get("failed", False)
        if "offset" in call and (answers := (parse_json(text) or {}).get("answers")):
            yield _build_result(key, at, tool, Outcome("The user answered."))
            yield from self._build_answers(key, at, call["offset"], as_object(answers))
        elif outcome.status and call.get("polls") in self._memory.get("jobs", {}):
            yield self._continue_job(key, at, call, outcome)
            yield _build_result(key, at, tool, Outcome(outcome.status))
        else:
            if outcome.job:
                self._remember("jobs", outcome.job, [key, tool, outcome.status])
                outcome.text = f"{outcome.status}\n{outcome.text}"
            elif outcome.status and call.get("polls"):  # of a command that is not in this file
                outcome = Outcome(f"{outcome.status}\n{outcome.text}")
            yield _build_result(key, at, tool, outcome)

    def parse_item(self, item: Json, timestamp: object) -> Iterator[ParsedMessage]:
        """Yield the call and result of a completed tool item, and forget that call.

        They have the keys of the response items for the same call, and so replace those.
        """
        key = as_string(item.get("id")) or content.next_position_key(self._memory, timestamp)
        at = times.from_iso(timestamp)
        self._memory.get("open", {}).pop(key, None)
        call, outcome = items.parse_tool_item(key, at, item)
        yield call
        yield _build_result(key, at, call.tool, outcome)

    def note_mcp_end(self, event: Json) -> None:
        """Remember that an MCP call has failed, if its event says so, since its result will not."""
        result = as_object(event.get("result"))
        call = self._memory.get("open", {}).get(as_string(event.get("call_id")))
        if call and ("Err" in result or as_object(result.get("Ok")).get("isError")):
            call["failed"] = True

    def interrupt_open_calls(self, at: int | None) -> Iterator[ParsedMessage]:
        """Yield a result for each call that an aborted turn left without one, and mark the call.

        The call stays open, so that a result that Codex writes later replaces this one.
        """
        for key, call in self._memory.get("open", {}).items():
            if not call.get("aborted"):
                call["aborted"] = True
                yield _build_result(
                    key, at, call["tool"], Outcome("aborted", stopped="interrupted")
                )

    def _continue_job(
        self, key: str, at: int | None, poll: Json, outcome: Outcome
    ) -> ParsedMessage:
        """Return what the poll with this key found, as a later part of the command's own result.
        Forget the command if it has ended.
        """
        command, tool, first_status = self._memory["jobs"].pop(poll["polls"])
        if outcome.job:
            self._remember("jobs", outcome.job, [command, tool, first_status])
        elif poll["stops"] and outcome.failed:
            outcome.stopped = "interrupted"
        part = _build_result(command, at, tool, outcome)
        part.continues = True
        part.call_key = f"call:{key}"  # so that it is hidden if what was typed into it is
        if outcome.job:
            part.text = outcome.text
        else:
            part.replaces = first_status
        return part

    def _build_answers(
        self, key: str, at: int | None, offset: int, answers: Json
    ) -> Iterator[ParsedMessage]:
        """Yield the user's answers as one prompt, each below its question. Secret ones are left out.

        The questions are read again from the call's record at `offset`, as the memory holds no text.
        """
        record = next(records.read_json_lines(self._path, offset), None)
        call = as_object(as_object(record and record.data).get("payload"))
        questions = as_objects(as_object(_read_arguments(call)).get("questions"))
        by_id = {as_string(question.get("id")): question for question in questions}
        texts = []
        for name, answer in answers.items():
            question = by_id.get(name, {})
            chosen = content.text_parts(as_object(answer).get("answers", answer))
            said = "\n".join(line.removeprefix("user_note: ") for line in chosen)
            if said.strip() and not (question.get("isSecret") or question.get("is_secret")):
                texts.append(content.format_answer(as_string(question.get("question", name)), said))
        yield ParsedMessage(f"answer:{key}", "prompt", "\n\n".join(texts), at, quotes=f"call:{key}")

    def _remember(self, table: str, key: str, value: object) -> None:
        """Add an entry to a table in the memory, and drop its oldest entry beyond the limit."""
        entries = self._memory.setdefault(table, {})
        entries[key] = value
        if len(entries) > _MAX_REMEMBERED:
            del entries[next(iter(entries))]


def build_web_search(item: Json, timestamp: object) -> ParsedMessage:
    """Return a search that the provider ran as a call. Codex does not record its result."""
    action = {name: value for name, value in as_object(item.get("action")).items() if value}
    key = f"search:{timestamp}:{content.fingerprint(str(action))}"
    return content.build_call(key, times.from_iso(timestamp), "web_search", action)


def _build_result(key: str, at: int | None, tool: str | None, outcome: Outcome) -> ParsedMessage:
    """Return an outcome as a result. With no output its text is the status, so that it is stored."""
    text = outcome.text if outcome.text.strip() else outcome.status
    return content.build_result(
        key,
        at,
        tool,
        text,
        outcome.failed,
        exit_status=outcome.exit_status,
        stopped=outcome.stopped,
    )


def _read_arguments(item: Json) -> object:
    """Return a call's arguments, parsed if they are a function's JSON."""
    arguments = item.get("input") or item.get("action") or item.get("arguments")
    if item.get("type") == "function_call" and isinstance(arguments, str):
        return parse_json(arguments) or arguments
    return arguments


def _find_polled_job(tool: str, arguments: object) -> str:
    """Return the id of the running command or script that a call waits for or types into, or ""."""
    if tool == "exec" and (poll := _POLL_IN_SCRIPT.search(as_string(arguments))):
        return poll[1] if as_string(arguments).count("tools.") == 1 else ""
    name = {"write_stdin": "session_id", "wait": "cell_id"}.get(tool)
    return str(as_object(arguments).get(name, ""))[:64] if name else ""
