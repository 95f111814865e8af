"""Tells the user's own words from everything else that Codex and its apps send in the user's role."""

import re
from collections.abc import Iterable

from recalletta.agents import content, records
from recalletta.agents.content import as_objects, as_string
from recalletta.model import MessageType
from recalletta.text import strip_injected

# Context that is never stored, even where Codex shows it as a message of the user's.
_BOILERPLATE = re.compile(
    r"\s*(# AGENTS\.md instructions|</?image\b|Another language model started|"
    r"Warning: apply_patch was requested|<(environment_context|user_instructions|turn_aborted|"
    r"user_shell_command|subagent_notification|skill|user_action|hook_prompt)\b)"
)
# Lines that Codex adds for the model. They have no tag by which to know them.
_NOTICE = re.compile(r"\s*Warning: [^\n]*\s*\Z")
_OPENING_TAG = re.compile(r"\s*<([A-Za-z][\w:-]*)(?:\s[^<>]{0,2000})?>")
_PROGRAM_TAG = re.compile(r"\s*<(?:[a-z]+[_-][\w-]+|heartbeat)[\s>]")
_WRAPPER_START = re.compile(r"\s*(?:#+ [^\n]*:[ \t\r]*\n|<[A-Za-z])")
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_NAMED_REQUEST_HEADING = "## My request for Codex:"
_COMMENTS_HEADING = re.compile(r"^# \w+ comments:$", re.MULTILINE)
_COMMENT = re.compile(r"^Comment:\s(.*?)(?=^##? |^<[a-z]|\Z)", re.MULTILINE | re.DOTALL)
_PLAN_PREAMBLE = re.compile(
    r"A previous agent produced the plan below[^\n]*\n|PLEASE IMPLEMENT THIS PLAN:"
)
_ANSWERS_TAG = "send_user_message_question_reply"


def drop_boilerplate(parts: Iterable[str]) -> list[str]:
    """Return a message's parts without Codex's well-known context, our own, and empty ones."""
    kept = (strip_injected(part) for part in parts if not _BOILERPLATE.match(part))
    return [part for part in kept if part.strip()]


def is_injected(part: str) -> bool:
    """Return whether a part of what the model was sent looks like context: tagged elements and
    nothing else, or a one-line warning.

    If the user did type such a text, it is also in the event that shows the user's message.
    """
    return _is_only_elements(part) or bool(_NOTICE.match(part))


def classify(parts: Iterable[str]) -> tuple[MessageType, str]:
    """Return the type and the text of a message in the user's role, without wrapper or preamble.

    It is a plan if an app pasted one, and a task if it is wholly in a program's tags.
    """
    text = "\n".join(filter(None, map(_unwrap_request, parts))).strip()
    if preamble := _PLAN_PREAMBLE.match(text):
        return "plan", text[preamble.end() :].strip()
    if text.startswith(f"<{_ANSWERS_TAG}>") and (answers := _format_answers(text)):
        return "prompt", answers
    if _PROGRAM_TAG.match(text) and _is_only_elements(text):
        return "task", text
    return "prompt", text


def _is_only_elements(text: str) -> bool:
    """Return whether a text is one or more tagged elements, with nothing outside them."""
    end = 0
    while tag := _OPENING_TAG.match(text, end):
        closing = f"</{tag[1]}>"
        if (found := text.find(closing, tag.end())) < 0:
            return False
        end = found + len(closing)
    return end > 0 and not text[end:].strip()


def _unwrap_request(part: str) -> str:
    """Return the request in an editor's or the desktop app's wrapper, after any comments that the
    user made on a diff or a page. A part with no wrapper is unchanged.
    """
    headings = list(_REQUEST_HEADING.finditer(part)) if _WRAPPER_START.match(part) else []
    if not headings:
        return part.rpartition(_NAMED_REQUEST_HEADING)[2]
    wrapper, request = part[: headings[-1].start()], part[headings[-1].end() :]
    section = _COMMENTS_HEADING.search(wrapper)
    comments = _COMMENT.findall(wrapper, section.end()) if section else []
    return "\n\n".join(filter(None, map(str.strip, [*comments, request])))


def _format_answers(text: str) -> str:
    """Return the answers that an app sent as tagged JSON, each below its question; "" if none."""
    listed = content.extract_tagged_text(text, _ANSWERS_TAG)
    parsed = records.parse(f'{{"replies": {listed}}}'.encode(errors="replace")) or {}
    answers = []
    for reply in as_objects(parsed.get("replies")):
        question, answer = as_string(reply.get("question")), as_string(reply.get("answer"))
        if answer:
            answers.append(content.format_answer(question, answer) if question else answer)
    return "\n\n".join(answers)
