"""pi's tool calls: their results, and the answers and to-do lists that its extensions put there."""

import re
from collections.abc import Iterator

from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json, Stopped

_EDIT_TOOLS = ("edit", "write")
_EXIT_STATUS = re.compile(r"Command exited with code (-?\d{1,10})")
# By the last line of an error.
_STOPS: dict[str, Stopped] = {
    "Command aborted": "interrupted",
    "Operation aborted": "interrupted",
    "Skipped due to queued user message.": "interrupted",
    "Tool execution was blocked": "refused",
    "Blocked by user": "refused",
}


def parse_call(key: str, at: int | None, block: Json) -> ParsedMessage:
    """Return a `toolCall` block as a call. `key` stands in for a missing id."""
    tool = as_string(block.get("name"))
    names = {"path": "file_path"} if tool in ("read", *_EDIT_TOOLS) else {}
    arguments = content.rename_arguments(block.get("arguments"), names)
    call_id = as_string(block.get("id")) or key
    return content.build_call(call_id, at, tool, arguments, tool in _EDIT_TOOLS)


def parse_result(key: str, at: int | None, message: Json) -> Iterator[ParsedMessage]:
    """Yield a tool's result, and any answers of the user's or to-do list in it.

    The file with a long output is not read: it lies in the system's temporary folder, not in pi's.
    """
    call_id, tool = as_string(message.get("toolCallId")) or key, as_string(message.get("toolName"))
    text, failed = content.join_text(message.get("content")), bool(message.get("isError"))
    error = text.rstrip().rpartition("\n")[2] if failed else ""
    exit_status = None
    if tool == "bash" and not failed:
        exit_status = 0
    elif tool == "bash" and (status := _EXIT_STATUS.fullmatch(error)):
        exit_status = int(status[1])
    yield content.build_result(
        call_id, at, tool, text, failed, exit_status=exit_status, stopped=_STOPS.get(error)
    )
    details = as_object(message.get("details"))
    for number, (question, answer) in enumerate(_list_answers(tool, details)):
        if answer.strip():
            said = content.format_answer(question, answer)
            yield ParsedMessage(f"answer:{call_id}:{number}", "prompt", said, at)
    if tool == "todo" and (todos := as_objects(details.get("todos"))):
        yield content.build_todos(
            [(as_string(t.get("text")), bool(t.get("done"))) for t in todos], at
        )


def parse_shell_command(key: str, at: int | None, message: Json) -> Iterator[ParsedMessage]:
    """Yield the call and result of a `!command` that the user ran."""
    yield content.build_call(key, at, "bash", message.get("command"))
    status = message.get("exitCode")
    yield content.build_result(
        key,
        at,
        "bash",
        as_string(message.get("output")) or "(no output)",  # an empty result would not be stored
        bool(status),
        exit_status=status,
        stopped="interrupted" if message.get("cancelled") else None,
    )


def _list_answers(tool: str, details: Json) -> list[tuple[str, str]]:
    """Return the questions and answers in a result of the two asking tools that come with pi."""
    if tool == "question":
        return [(as_string(details.get("question")), as_string(details.get("answer")))]
    if tool != "questionnaire" or details.get("cancelled"):
        return []
    asked = {as_string(q.get("id")): q.get("prompt") for q in as_objects(details.get("questions"))}
    return [
        (as_string(asked.get(as_string(answer.get("id")))), as_string(answer.get("label")))
        for answer in as_objects(details.get("answers"))
    ]
