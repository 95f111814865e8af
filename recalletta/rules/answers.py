"""Tells what the user typed in answer to an agent's question from the options that they picked.

The agent wrote those options, perhaps after a web page or a file, so they teach no rule.
"""

import re

from recalletta.store import typed_prompts
from recalletta.store.database import Store

_QUOTE_MARK = "> "  # an answer is stored below its quoted question
_ARGUMENT = re.compile(r"^[\w-]+: (.+)", re.MULTILINE)  # a line of a stored call


def remove_picked_options(store: Store, session: str, prompt_id: str, text: str) -> str:
    """Return a stored prompt's text without the options of the question that it answers, if any."""
    if not text.startswith(_QUOTE_MARK):
        return text
    lines = text.split("\n")
    question = lines[0].removeprefix(_QUOTE_MARK)
    offered = {
        value.strip()
        for call in typed_prompts.list_calls_before(store, session, prompt_id)
        if question in " ".join(call.text.split())
        for value in _ARGUMENT.findall(call.text)
    }
    longest_first = sorted(filter(None, offered), key=len, reverse=True)
    return "\n".join(_remove_leading(line, longest_first) for line in lines)


def _remove_leading(line: str, options: list[str]) -> str:
    """Return a line without the options that it begins with. Several are joined by commas."""
    while picked := next((o for o in options if f"{line}, ".startswith(f"{o}, ")), None):
        line = line[len(picked) :].removeprefix(", ")
    return line
