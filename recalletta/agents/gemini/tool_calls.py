"""Gemini CLI's tool calls: their results, and the answers, plans and to-do lists that they hold."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from recalletta import times
from recalletta.agents import content, records
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json, Stopped
from recalletta.text import strip_elements

SHELL_COMMAND_PREFIX = "I ran the following shell command:\n```sh\n"
_SHELL_OUTPUT_PREFIX = "\n```\n\nThis produced the following result:\n```\n"
_SHELL = "run_shell_command"
_EDIT_TOOLS = ("write_file", "replace")
_SHELL_REPORT_END = re.compile(
    r"(?:\nExit Code: (?P<status>\S+))?(?:\nSignal: (?P<signal>.*))?"
    r"(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\Z"
)
_REPORT_END_CHARACTERS, _REPORT_END_LINES = 500, 4
_SIDE_FILE = re.compile(r"Output too large\. .*For full output see: .*[/\\]([\w-]+\.txt)\n")
_MAX_SIDE_FILE_BYTES = 4 * 2**20
_REFUSALS = (
    "[Operation Cancelled] Reason: User denied",
    "[Operation Cancelled] Reason: User did not allow",
    "Tool execution denied by policy",
    "Tool execution blocked",
)
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at: ", re.S)
_PLAN_FILE = re.compile(r"[/\\]\.gemini[/\\]tmp[/\\].*[/\\]plans[/\\][^/\\]+\.md\Z")


def parse_call(
    call: Json, key: str, at: int | None, output_folders: Sequence[Path]
) -> Iterator[ParsedMessage]:
    """Yield a tool call, its result, and any answers of the user's, plan or to-do list in them.

    An output that Gemini shortened is read from its file in one of the `output_folders`.
    """
    tool, arguments = as_string(call.get("name")), as_object(call.get("args"))
    yield content.build_call(key, at, tool, call.get("args"), tool in _EDIT_TOOLS)
    at, status = times.from_iso(call.get("timestamp")) or at, call.get("status")
    text = _read_output(call, key, output_folders)
    exit_status = _find_exit_status(text) if tool == _SHELL else None
    failed = status == "error" or bool(exit_status)
    stopped = _find_stop(tool, status, text)
    yield content.build_result(
        key, at, tool, text, failed, exit_status=exit_status, stopped=stopped
    )
    if status != "success":
        return
    if tool == "ask_user":
        yield from _parse_answers(key, at, as_objects(arguments.get("questions")), text)
    elif tool == "exit_plan_mode" and (feedback := _PLAN_FEEDBACK.match(text)):
        yield ParsedMessage(f"feedback:{key}", "prompt", feedback[1], at)
    elif tool == "write_todos":
        todos = [t for t in as_objects(arguments.get("todos")) if t.get("status") != "cancelled"]
        items = [(as_string(t.get("description")), t.get("status") == "completed") for t in todos]
        yield content.build_todos(items, at)
    elif tool == "write_file" and _PLAN_FILE.search(as_string(arguments.get("file_path"))):
        plan = as_string(arguments.get("content"))
        yield ParsedMessage(f"plan:{key}", "plan", plan, at, quotes=f"call:{key}")


def parse_shell_command(key: str, text: str, at: int | None) -> Iterator[ParsedMessage]:
    """Yield the call and result of a `!command` that the user ran, if a message's text is one.

    Gemini records the command and its output as if the user had typed them.
    """
    if text.startswith(SHELL_COMMAND_PREFIX):
        report = text.removeprefix(SHELL_COMMAND_PREFIX).removesuffix("\n```")
        ran, _, printed = report.partition(_SHELL_OUTPUT_PREFIX)
        ran, printed = (re.sub(r"\\([\\`])", r"\1", part) for part in (ran, printed))
        status = re.match(r"Command exited with code (\d{1,9})\.", printed)
        yield content.build_call(key, at, _SHELL, ran)
        yield content.build_result(
            key,
            at,
            _SHELL,
            printed,
            bool(status),
            exit_status=int(status[1]) if status else None,
            stopped="interrupted" if printed.startswith("Command was cancelled.") else None,
        )


def read_failure(tool: str, output: str) -> str:
    """Return a shell command's report as it is stored if the command failed, or else ""."""
    report = _unwrap_output(output) if tool == _SHELL else ""
    return report if _find_exit_status(report) else ""


def _read_output(call: Json, key: str, output_folders: Sequence[Path]) -> str:
    """Return a call's output without Gemini's wrappers, from its side file if it has one."""
    answers = [as_object(part.get("functionResponse")) for part in as_objects(call.get("result"))]
    own = [answer for answer in answers if answer.get("id") == key] or answers
    responses = [as_object(answer.get("response")) for answer in own]
    text = "\n".join(as_string(r.get("output") or r.get("error")) for r in responses)
    named = _SIDE_FILE.match(text)
    if named and named[1].endswith(re.sub(r"[^\w-]", "_", key).lower() + ".txt"):
        text = _read_side_file(named[1], output_folders) or text
    return _unwrap_output(text)


def _unwrap_output(text: str) -> str:
    """Return an output without what hooks appended to it, and without the tags around it."""
    text = strip_elements(text, ("hook_context",)).rstrip()
    return text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _read_side_file(name: str, folders: Sequence[Path]) -> str:
    """Return the text of the file of this name in one of the folders.

    Return "" if it is missing, too large or reached through a link.
    """
    for folder in folders:
        file = folder / name
        with suppress(OSError):
            is_plain = file.is_file() and not (file.is_symlink() or folder.is_symlink())
            if is_plain and file.stat().st_size <= _MAX_SIDE_FILE_BYTES:
                return file.read_bytes().decode(errors="replace")
    return ""


def _find_exit_status(report: str) -> int | None:
    """Return the exit status in the last lines of a shell command's report, or None if unknown.

    Newer versions leave out a status of 0.
    """
    tail = report[-_REPORT_END_CHARACTERS:]
    end = _SHELL_REPORT_END.search(tail, len(tail.rsplit("\n", _REPORT_END_LINES)[0]))
    if end and end["status"]:
        return int(end["status"]) if re.fullmatch(r"-?\d+", end["status"]) else None
    has_ended = report.startswith(("Output: ", "Output too large."))
    return 0 if has_ended and not (end and end["signal"]) else None


def _find_stop(tool: str, status: object, text: str) -> Stopped | None:
    """Return whether a call was refused or interrupted, or None if it ran to its end."""
    if status != "success" and text.startswith(_REFUSALS):
        return "refused"
    if tool == "exit_plan_mode" and text.startswith("Plan rejected."):
        return "refused"
    if tool == "ask_user" and text.startswith("User dismissed"):
        return "refused"
    if status == "cancelled" or (tool == _SHELL and text.startswith("Command was cancelled")):
        return "interrupted"
    return None


def _parse_answers(
    key: str, at: int | None, questions: list[Json], output: str
) -> Iterator[ParsedMessage]:
    """Yield as a prompt each of the user's answers in the output of `ask_user`, with its question."""
    answers = as_object((records.parse(output.encode(errors="replace")) or {}).get("answers"))
    for number, question in enumerate(questions):
        if answer := as_string(answers.get(str(number))).strip():
            text = content.format_answer(as_string(question.get("question")), answer)
            yield ParsedMessage(f"answer:{key}:{number}", "prompt", text, at)
