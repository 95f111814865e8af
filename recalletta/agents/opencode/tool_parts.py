"""The parsing of opencode's tool parts: a call, its result, and what the user typed in answer."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from recalletta import files
from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json, Stopped

OUTPUT_FOLDER = "tool-output"  # in opencode's data folder
_MAX_OUTPUT_BYTES = 8 * 2**20
_EDIT_TOOLS = ("edit", "multiedit", "write")
_REJECTED = "The user rejected permission to use this specific tool call"
_BEFORE_FEEDBACK = f"{_REJECTED} with the following feedback: "
_REFUSALS = (
    _REJECTED,
    "The user has specified a rule which prevents you",
    "The user declined this tool call",
    "The user dismissed this question",
)
_ABORTED_COMMAND = (
    "User aborted the command\n</shell_metadata>",
    "User aborted the command\n</bash_metadata>",
    "User aborted the command\n</metadata>",
)


def read_time(holder: Json, which: str) -> int | None:
    """Return the "start" or "end" time of a part or tool state, or None if it has none."""
    at = as_object(holder.get("time")).get(which)
    return at if isinstance(at, int) else None


def parse(key: str, part: Json, created: int, data_folder: Path) -> Iterator[ParsedMessage]:
    """Yield a tool's call once it has started, and its result once it has ended.

    The result is followed by the user's feedback or answers, or by the to-do list that it wrote.
    """
    state, tool = as_object(part.get("state")), as_string(part.get("tool"))
    status, at = state.get("status"), read_time(state, "start") or created
    if status != "pending":
        yield content.build_call(key, at, tool, state.get("input"), tool in _EDIT_TOOLS)
    if status not in ("completed", "error"):
        return
    at = read_time(state, "end") or at
    metadata, arguments = as_object(state.get("metadata")), as_object(state.get("input"))
    text = as_string(state.get("output") or state.get("error"))
    stopped = _find_why_stopped(state, text)
    feedback = _extract_feedback(tool, as_string(state.get("error")))
    if feedback:
        text = f"{_REJECTED}."
    text = _read_full_output(as_string(metadata.get("outputPath")), data_folder) or text
    exit_status = metadata.get("exit")
    failed = status == "error" or bool(exit_status)
    yield content.build_result(
        key, at, tool, text, failed, exit_status=exit_status, stopped=stopped
    )
    if feedback:
        yield ParsedMessage(f"feedback:{key}", "prompt", feedback, at)
    elif tool == "question":
        yield from _parse_answers(key, at, arguments, metadata)
    elif tool == "todowrite" and status == "completed":
        items = [
            (as_string(item.get("content")), item.get("status") == "completed")
            for item in as_objects(arguments.get("todos"))
            if item.get("status") != "cancelled"
        ]
        yield content.build_todos(items, at)


def _find_why_stopped(state: Json, text: str) -> Stopped | None:
    """Return whether a call was refused or interrupted, given its result's text; None if neither."""
    metadata, error_type = as_object(state.get("metadata")), state.get("error_type")
    if state.get("status") == "error":
        text = text.removeprefix("Error: ")
        if error_type == "permission.rejected" or text.startswith(_REFUSALS):
            return "refused"
        if error_type in ("aborted", "tool.interrupted") or text == "Tool execution aborted":
            return "interrupted"
    is_aborted = metadata.get("exit") is None and text.endswith(_ABORTED_COMMAND)
    return "interrupted" if is_aborted or metadata.get("interrupted") is True else None


def _extract_feedback(tool: str, error: str) -> str:
    """Return what the user typed when refusing a call, or "".

    An MCP tool, named `SERVER_TOOL`, words its own errors, so none of them counts as the user's.
    """
    error = error.removeprefix("Error: ")
    is_built_in = "_" not in tool or tool == "apply_patch"
    if is_built_in and error.startswith(_BEFORE_FEEDBACK):
        return error.removeprefix(_BEFORE_FEEDBACK)
    return ""


def _parse_answers(key: str, at: int, arguments: Json, metadata: Json) -> Iterator[ParsedMessage]:
    """Yield a prompt for each question that the user answered, with that question."""
    answers = metadata.get("answers")
    questions = as_objects(arguments.get("questions"))
    pairs = zip(questions, answers if isinstance(answers, list) else [], strict=False)
    for number, (question, choices) in enumerate(pairs):
        if answer := ", ".join(content.text_parts(choices)):
            text = content.format_answer(as_string(question.get("question")), answer)
            yield ParsedMessage(f"answer:{key}:{number}", "prompt", text, at)


def _read_full_output(named: str, data_folder: Path) -> str:
    """Return the output that opencode saved in the file `named`, below a line that names the file.

    Return "" if the file is gone, too large, a link, or not in opencode's own folder. The first
    line lets the privacy filter recognise a later call that reads a hidden result from that file.
    """
    path = PurePath(named)
    if not path.match(f"{OUTPUT_FOLDER}/tool_*"):
        return ""
    file = data_folder / OUTPUT_FOLDER / path.name
    with suppress(OSError, ValueError):
        if not file.is_symlink() and file.is_file() and file.stat().st_size <= _MAX_OUTPUT_BYTES:
            return f"Full output saved to: {named}\n\n{files.decode(file.read_bytes(), 'replace')}"
    return ""
