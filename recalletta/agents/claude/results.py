"""Reads Claude Code's tool results: how a call ended, its whole output, and what the user said."""

import os
import re
from pathlib import Path

from recalletta import files
from recalletta.agents import content
from recalletta.agents.claude.user_text import strip_additions
from recalletta.agents.content import as_object, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json, Stopped

_EXIT_STATUS = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
_REFUSED_BY_USER = re.compile(
    r"The user doesn.t want to (proceed|take this action)|The agent proposed a plan that was rejected|"
    r"Permission for this tool use was denied\. The tool use was rejected"
)
_REFUSED_BY_RULE = re.compile(
    r"Permission to (use|read|edit|write) .*?has been denied|"
    r"Permission for this (tool use|action) (was|has been) denied|"
    r"Claude requested permissions to .*?but you haven.t granted it yet",
    re.DOTALL,
)
_REFUSED_BY_HOOK = re.compile(
    r"PreToolUse:\S+ hook (blocking )?error|Hook PreToolUse:\S+ denied|"
    r"\w+ operation blocked by hook|Execution stopped by (PreToolUse )?hook"
)
_CANCELLED = re.compile(
    r"\[Request interrupted|Interrupted by user|"
    r"<tool_use_error>(Sibling tool call errored|Cancelled: parallel tool call)"
)
_INTERRUPTED_COMMAND = re.compile(r"Exit code \d+\s+\[Request interrupted")
_STOPPED_WHILE_RUNNING = "this call was stopped while running"
_ADVICE_TO_MODEL = re.compile(r"\s+(IMPORTANT: You \*may\*|Note: The user's next message may)")
_USER_SAID = re.compile(r"[Tt]he user (said|provided the following reason for the rejection):\s*")
_CLARIFYING = ("The user wants to clarify these questions", "The user has indicated they have")
_LISTED_ANSWER = re.compile(r'^- "(.+)"\n +Answer: (.+)', re.MULTILINE)
_QUOTED_ANSWER = re.compile(r'"([^"]+)"="(.*?)"(?=, "|\. You can now| user notes:)', re.DOTALL)
_PLAN_APPROVED = "User has approved"
_SIDE_FILE = re.compile(
    r"(?:<persisted-output>\s*|Error: result \()[^\n]*? saved to:? "
    r"[^\n]*[/\\]([\w-]+)[/\\]tool-results[/\\]([\w-][\w.-]*\w)"
)
_SIDE_FILE_END_BYTES = 2**16  # of each end; more than is stored, since redaction precedes the cut


def parse_result(
    block: Json, data: Json, call_id: str, tool: str | None, at: int | None, transcript: Path
) -> ParsedMessage:
    """Return the result in a `tool_result` block of the record `data`.

    The instructions that the model gets with a refusal are left out, and so are plans and answers,
    which are messages of their own. A large output is read from its file beside the `transcript`.
    """
    text = strip_additions(content.join_text(block.get("content")))
    failed = bool(block.get("is_error"))
    stopped: Stopped | None = None
    exit_status = None
    if failed:
        if status := _EXIT_STATUS.match(text):
            exit_status = int(status[1])
        stopped, text = _read_error(text, data)
    elif as_object(data.get("toolUseResult")).get("interrupted") is True:
        stopped = "interrupted"
    elif tool == "ExitPlanMode" and text.startswith(_PLAN_APPROVED):
        text = "Approved by the user."
    elif tool == "AskUserQuestion" and _list_answers(block, data):
        text = "Answered by the user."
    text = _read_side_file(text, transcript) or text
    return content.build_result(
        call_id, at, tool, text, failed, exit_status=exit_status, stopped=stopped
    )


def _unwrap_error(text: str) -> str:
    """Return a result's text without the label or the tags that mark it as an error."""
    opening = "Error: " if text.startswith("Error: ") else "<tool_use_error>"
    return text.removeprefix(opening).removesuffix("</tool_use_error>")


def _read_error(text: str, data: Json) -> tuple[Stopped | None, str]:
    """Return how a call with an error was stopped, or None if it failed; and the text to store."""
    denial = as_string(data.get("toolDenialKind"))
    if _INTERRUPTED_COMMAND.match(text):
        return "interrupted", text
    if _CANCELLED.match(text) or denial in ("interrupted", "cancelled"):
        return "interrupted", "Interrupted."
    if _REFUSED_BY_USER.match(_unwrap_error(text)) or _get_feedback(data):
        if _STOPPED_WHILE_RUNNING in text:
            return "interrupted", "Interrupted."
        return "refused", "Refused by the user."
    if denial or _REFUSED_BY_RULE.match(text) or _REFUSED_BY_HOOK.match(text):
        return "refused", _ADVICE_TO_MODEL.split(text, maxsplit=1)[0]
    return None, text


def list_user_words(block: Json, data: Json, tool: str | None) -> list[str]:
    """Return what the user said in a result: the reason for a refusal, or answers to questions."""
    if not block.get("is_error"):
        return _list_answers(block, data) if tool == "AskUserQuestion" else []
    feedback = _get_feedback(data) or _find_feedback(block, data)
    if feedback.startswith(_CLARIFYING):  # Claude Code's words, with any answers given so far
        return [content.format_answer(*pair) for pair in _LISTED_ANSWER.findall(feedback)]
    return [feedback] if feedback and data.get("feedbackTyped") is not False else []


def _get_feedback(data: Json) -> str:
    """Return the user's reason for a refusal from the field that a record has for it, or ""."""
    details = as_object(data.get("toolUseResult"))
    return as_string(data.get("userFeedback") or details.get("userFeedback"))


def _find_feedback(block: Json, data: Json) -> str:
    """Return the user's reason from the text of a refusal, or "".

    The text of a call that was allowed is the tool's own, however much it looks like a refusal.
    """
    text = _unwrap_error(strip_additions(content.join_text(block.get("content"))).strip())
    was_allowed = as_object(data.get("permissionDecision")).get("decision") == "accept"
    said = _REFUSED_BY_USER.match(text) and _USER_SAID.search(text.partition("\nRejected plan:")[0])
    if was_allowed or not said:
        return ""
    return _ADVICE_TO_MODEL.split(text[said.end() :], maxsplit=1)[0].strip()


def _list_answers(block: Json, data: Json) -> list[str]:
    """Return each answer to `AskUserQuestion` below its question, with the user's notes."""
    details = as_object(data.get("toolUseResult"))
    answers = as_object(details.get("answers")) or dict(
        _QUOTED_ANSWER.findall(content.join_text(block.get("content")))
    )
    annotations = as_object(details.get("annotations"))
    found = []
    for question in answers | annotations:
        answer = ", ".join(content.text_parts(answers.get(question))).strip()
        notes = as_string(as_object(annotations.get(question)).get("notes")).strip()
        if notes not in answer:
            answer = f"{answer}\n{notes}"
        if answer:
            found.append(content.format_answer(question, answer))
    return found


def _read_side_file(text: str, transcript: Path) -> str | None:
    """Return the large output for which `text` is a preview, or None if there is none to read.

    Only a plain file in this session's own `tool-results` folder is read. The line that names the
    file stays, so that a later call that reads it can be known for the same output.
    """
    head = text[:2000]
    named = _SIDE_FILE.search(head) if "tool-results" in head else None  # the pattern is slow
    if not named or not (named.start() == 0 or _EXIT_STATUS.match(text)):
        return None
    transcript = Path(os.path.realpath(transcript))
    subagents = [folder for folder in transcript.parents[:3] if folder.name == "subagents"]
    session = subagents[0].parent if subagents else transcript.with_suffix("")
    file = session / "tool-results" / named[2]
    if named[1] != session.name or os.path.realpath(file) != str(file) or not os.path.isfile(file):
        return None
    try:
        output = _read_both_ends(file)
    except OSError:
        return None
    heading = text[: named.end()].replace("<persisted-output>", "").strip()
    return f"{heading}\n{output}" if output.strip() else None


def _read_both_ends(file: Path) -> str:
    """Return a file's text, or only its start and end if it is large.

    The words at the cuts are dropped, since half of a secret is not recognised.
    """
    with file.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= 2 * _SIDE_FILE_END_BYTES:
            return files.decode(stream.read(size), "replace")
        head = stream.read(_SIDE_FILE_END_BYTES).rsplit(None, 1)[:-1]
        stream.seek(size - _SIDE_FILE_END_BYTES)
        tail = stream.read(_SIDE_FILE_END_BYTES).split(None, 1)[1:]
    return "\n[…]\n".join(part.decode(errors="replace") for part in head + tail)
