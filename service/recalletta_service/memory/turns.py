"""Who said what in a saved text, and cutting text into sentences and chunks."""

import re
from collections.abc import Iterable

from recalletta.text import pieces

CHUNK = 800  # characters

_USER = {"owner", "user", "me", "human"}
_ASSISTANTS = {"palui", "assistant", "ai"}
_ASIDES = {"note", "ps", "fyi", "btw", "remember", "update", "correction", "also", "catatan"}
# Palui labels a guest "Name (in Chat): ", and any of its agents by that agent's name.
_LABEL = re.compile(r"(?P<name>[^\s:][^:]{0,59}?)(?P<guest> \(in .{1,80}?\))?:(?:\s|$)")
_NAME = re.compile(r"[A-Z][\w.-]*(?: [A-Z][\w.-]*){0,2}|system|tool|bot")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.)\s+|(?<=[。！？])"
)
_GOES_ON = re.compile(r"(?:he|she|it|they|his|her|its|their|dia)\b", re.IGNORECASE)


def transcript(messages: Iterable[tuple[str, str]]) -> str:
    """Roles and contents as one text, in which no line of a content can pass for a label."""
    turns = (
        ("user" if role.lower() in _USER else "assistant", content.strip())
        for role, content in messages
    )
    return "\n".join(f"{role}: " + text.replace("\n", "\n ") for role, text in turns if text)


def user_turns(text: str, title: str | None) -> list[str] | None:
    """What the user said, or None if the text is no conversation."""
    others = _ASSISTANTS | {*re.findall(r"(.+) chat$", (title or "").lower())}
    turns: list[list[str]] = []
    is_conversation = is_user = is_fenced = False
    for line in text.split("\n"):
        label = _LABEL.match(line)
        name = label["name"].lower() if label else None
        if label and name in _USER and not label["guest"] and (is_user or not is_fenced):
            is_conversation, is_user, line = True, True, line[label.end() :]
            turns.append([])
        elif label and (label["guest"] or name in others):
            is_conversation, is_user, is_fenced = True, False, False
        elif label and name not in _ASIDES and _NAME.fullmatch(label["name"]):
            is_user = False  # in doubt, somebody else speaks
        is_fenced ^= line.count("```") % 2 == 1
        if is_user:
            turns[-1].append(line)
    return ["\n".join(turn) for turn in turns] if is_conversation else None


def sentences(text: str) -> list[str]:
    """One that opens with "she" or "it" stays with the one before, which says who is meant."""
    found: list[str] = []
    for line in text.split("\n"):
        parts = filter(None, _END.split(" ".join(_BULLET.sub("", line).split())))
        for number, part in enumerate(parts):
            is_short = number > 0 and len(found[-1]) + len(part) < 300
            if is_short and _GOES_ON.match(part) and "?" not in found[-1] + part:
                found[-1] += f" {part}"
            else:
                found.append(part)
    return found


def asks(sentence: str) -> bool:
    return re.search(r"[?？]\W*$", sentence[-20:]) is not None


def chunks(text: str, size: int = CHUNK) -> list[str]:
    """All of the text in pieces, cut at the end of a line, a sentence or a word if there is one."""
    return [*filter(None, map(str.strip, pieces(text, size, ("\n", ". ", " "))))]
