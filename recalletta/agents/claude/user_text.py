"""Tells the user's words from the other text that Claude Code writes in the user's place."""

import re
from typing import NamedTuple

from recalletta.agents import content
from recalletta.text import strip_elements, strip_injected

# Claude Code adds these around a prompt. So do editors, and programs that run it.
_ADDED_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "user-prompt-submit-hook")
_PREAMBLE_TAGS = ("ide_diagnostics", "system_instruction", "system-instruction")
_NOTICE = re.compile(
    r"<local-command-|<(task|agent|bash)-notification>|\[Request interrupted by user|"
    r"Tool loaded\.\Z|Operation stopped by hook|\w+ operation blocked by hook|"
    r"[\w:]+ hook (feedback|blocking error)\b[^\n]*:|Unknown (skill|slash command): \S+\Z|"
    r"Caveat: The messages below were generated|\[Image: (source:|original) |/compact(\s|\Z)"
)
# Text relayed from another agent or a chat service, for records with no `origin` or `source`.
RELAYED = re.compile(
    r"<(agent-message|channel source=|coordinator-relay|cross-session-message|teammate-message)|"
    r"(Another Claude|A peer) session sent a message"
)
_PLACEHOLDER = re.compile(r"\[(Image #\d+|Pasted text #\d+( \+\d+ lines)?)\] ?")
_PASTE_TAG = re.compile(r"<(/?)pasted_content(?: [^<>\n]{0,100})?>")
_TAG = re.compile(r"<(command-name|command-args|bash-input|bash-stdout|bash-stderr)>")
_INDENTED_TAGS = re.compile(r"<command-name>[^<]*</command-name>\n +<command-message>")
# The commands that Claude Code carries out itself. In the queue, only the name tells them apart.
_BUILT_IN_COMMANDS = frozenset(
    """add-dir agents bashes btw bug chrome clear color compact config context copy cost desktop diff
    doctor effort exit export extra-usage fast feedback fork help hooks ide install-github-app
    keybindings login logout mcp memory model new output-style permissions plan plugin plugins
    privacy-settings quit rate-limit-options release-notes reload-plugins remote-control rename reset
    resume rewind sandbox settings skills stats status tasks terminal-setup theme todos upgrade usage
    vim voice""".split()  # noqa: SIM905
)

SUMMARY_OPENING = "This session is being continued from a previous conversation"
_SUMMARY_TRAILER = re.compile(
    r"^(If you need specific details from before compaction|"
    r"(Please c|C)ontinue the conversation from where|The messages after this summary are)",
    re.MULTILINE,
)
_PLAN_OPENING = "Implement the following plan:\n"
_PLAN_HEADING = re.compile(r"\n#+ \S")
_PLAN_TRAILER = re.compile(
    r"\n\n(If you need specific details from before exiting plan mode|"
    r"If this plan can be broken down into multiple independent tasks)"
)
_PLAN_FEEDBACK = "\n\nUser feedback on this plan:"
_TRANSCRIPT_NAME = re.compile(r"[/\\]([\w-]+)\.jsonl$", re.MULTILINE)


class PastedPlan(NamedTuple):
    """The parts of the message with which Claude Code starts to carry out a plan."""

    plan: str
    planned_in: str | None  # the id of the session that made it
    feedback: str  # what the user typed when approving it


def strip_additions(text: str) -> str:
    """Remove our injected context, and the tagged text that Claude Code adds, from a message."""
    if "</" in text:
        text = strip_elements(strip_injected(text), _ADDED_TAGS)
    return text


def read_text(blocks: object) -> str:
    """Return the text of a user's content blocks, without additions, notices and placeholders."""
    parts = (
        strip_elements(strip_additions(part), _PREAMBLE_TAGS).strip()
        for part in content.text_parts(blocks)
    )
    text = "\n".join(part for part in parts if part and not _NOTICE.match(part))
    if text.startswith("<user-memory-input>"):  # a line typed after `#`
        text = content.extract_tagged_text(text, "user-memory-input")
    return _PLACEHOLDER.sub("", text).strip()


def split_pasted(text: str) -> tuple[str, str]:
    """Return what the user typed, and what Claude Code marks as pasted. Either may be empty."""
    typed, pasted = [], []
    start = 0
    opening: re.Match[str] | None = None
    for tag in _PASTE_TAG.finditer(text):
        if opening is None and not tag[1]:
            opening = tag
        elif opening and tag[0] in ("</" + opening[0][1:], "</pasted_content>"):
            typed.append(text[start : opening.start()].strip())
            pasted.append(text[opening.end() : tag.start()].strip("\n"))
            start, opening = tag.end(), None
    typed.append(text[start:].strip())
    return "\n".join(filter(None, typed)), "\n\n".join(pasted)


def read_tags(text: str) -> dict[str, str]:
    """Return the parts of a slash command, a `!command` or its output, by their tags."""
    found: dict[str, str] = {}
    for tag in dict.fromkeys(_TAG.findall(text)):
        found[tag] = text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
    return found


def is_built_in_command(typed: str) -> bool:
    """Return whether a typed line is a command that Claude Code carries out itself, like `/model`."""
    return typed.startswith("/") and typed.split(maxsplit=1)[0][1:] in _BUILT_IN_COMMANDS


def format_slash_command(text: str) -> str:
    """Return a tagged slash command as it was typed, or "" for one that is built in.

    One that is written with its message first prompts the model, whatever its name. A built-in one
    is known by its name, or by the indentation that Claude Code gives its tags.
    """
    tags = read_tags(text)
    name = tags.get("command-name", "").strip().removeprefix("/")
    typed = f"/{name} {tags.get('command-args', '').strip()}".strip()
    is_built_in = is_built_in_command(typed) and not text.startswith("<command-message>")
    return "" if not name or is_built_in or _INDENTED_TAGS.match(text) else typed


def restore_typed_form(text: str) -> str:
    """Return a tagged custom command or `!command` as the queue has it, and other text unchanged."""
    if text.startswith("<bash-input>"):
        return read_tags(text)["bash-input"]
    if text.startswith("<command-"):
        return format_slash_command(text) or text
    return text


def parse_plan(text: str, is_marked: bool) -> PastedPlan | None:
    """Split the message that hands over a plan, or return None for any other text.

    A user may type the same opening, so unless the record is marked as a plan, a heading must
    follow after a blank line, or a trailer must end it.
    """
    if not (is_marked or text.startswith(_PLAN_OPENING)):
        return None
    body, _, feedback = text.removeprefix(_PLAN_OPENING).partition(_PLAN_FEEDBACK)
    trailer = _PLAN_TRAILER.search(body)
    if not trailer:
        is_plan = is_marked or _PLAN_HEADING.match(body)
        return PastedPlan(body.strip(), None, feedback.strip()) if is_plan else None
    name = _TRANSCRIPT_NAME.search(body, trailer.end())
    return PastedPlan(body[: trailer.start()].strip(), name[1] if name else None, feedback.strip())


def read_summary(text: str) -> str:
    """Return a compaction summary without its instructions to the model and its draft analysis."""
    if text.startswith(SUMMARY_OPENING):
        text = text.partition("\n")[2].strip()
    if text.startswith("Analysis:"):
        text = text.partition("\nSummary:")[2] or text
    return _SUMMARY_TRAILER.split(text.removeprefix("Summary:"), maxsplit=1)[0].strip()


def read_hook_prompt(prompt: str) -> str:
    """Return the words that the user typed in a prompt that a hook was given; "" if there are none."""
    text = read_text(prompt)
    if plan := parse_plan(text, is_marked=False):
        text = plan.feedback
    if text.startswith(("<command-", SUMMARY_OPENING)) or RELAYED.match(text):
        return ""
    return split_pasted(text)[0]
