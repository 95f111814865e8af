"""Splitting a saved text into the user's turns, into sentences and into chunks."""

import re
from collections.abc import Iterable

from recalletta.text import split_into_chunks

CHUNK_LENGTH = 800  # characters

_USER = {"owner", "user", "me", "human"}
_ASSISTANTS = {"palui", "assistant", "ai"}
_ASIDES = {"note", "ps", "fyi", "btw", "remember", "update", "correction", "also", "catatan"}
# Palui labels a guest "Name (in Chat): ", and any of its agents by that agent's name.
_LABEL = re.compile(r"(?P<name>[^\s:][^:]{0,59}?)(?P<guest> \(in .{1,80}?\))?:(?:\s|$)")
_NAME = re.compile(r"[A-Z][\w.-]*(?: [A-Z][\w.-]*){0,2}|system|tool|bot")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.)\s+|(?<=[。！？])"
)
_PRONOUN = re.compile(r"(?:he|she|it|they|his|her|its|their|dia)\b", re.IGNORECASE)


def format_conversation(messages: Iterable[tuple[str, str]]) -> str:
    """Join (role, content) pairs into turns labelled `user:` or `assistant:`, dropping empty ones.

    A turn's later lines are indented, so that no content can fake a label.
    """
    turns = (
        ("user" if role.lower() in _USER else "assistant", content.strip())
        for role, content in messages
    )
    return "\n".join(f"{role}: " + text.replace("\n", "\n ") for role, text in turns if text)


def find_user_turns(text: str, title: str | None) -> list[str] | None:
    """Return the user's own turns in a conversation, or None if the text is not a conversation.

    Turns begin with labels such as `user:`. A `title` like "NAME chat" makes NAME an assistant's
    label.
    """
    others = _ASSISTANTS | {*re.findall(r"(.+) chat$", (title or "").lower())}
    turns: list[list[str]] = []
    is_conversation = is_user = is_fenced = False
    for line in text.split("\n"):
        label = _LABEL.match(line)
        name = label["name"].lower() if label else None
        if label and name in _USER and not label["guest"] and (is_user or not is_fenced):
            is_conversation = is_user = True
            line = line[label.end() :]
            turns.append([])
        elif label and (label["guest"] or name in others):
            is_conversation = True
            is_user = is_fenced = False
        elif label and name not in _ASIDES and _NAME.fullmatch(label["name"]):
            is_user = False  # an unknown name is treated as another speaker
        is_fenced ^= line.count("```") % 2 == 1
        if is_user:
            turns[-1].append(line)
    return ["\n".join(turn) for turn in turns] if is_conversation else None


def split_sentences(text: str) -> list[str]:
    """Split a text into sentences, without their list bullets.

    A sentence that opens with "she" or "it" stays with the one before, which says who is meant.
    """
    found: list[str] = []
    for line in text.split("\n"):
        parts = filter(None, _SENTENCE_END.split(" ".join(_BULLET.sub("", line).split())))
        for number, part in enumerate(parts):
            is_short = number > 0 and len(found[-1]) + len(part) < 300
            if is_short and _PRONOUN.match(part) and "?" not in found[-1] + part:
                found[-1] += f" {part}"
            else:
                found.append(part)
    return found


def is_question(sentence: str) -> bool:
    """Return True if the sentence ends in a question mark."""
    return re.search(r"[?？]\W*$", sentence[-20:]) is not None


def split_chunks(text: str, size: int = CHUNK_LENGTH) -> list[str]:
    """Split a text into pieces of at most `size` characters, cut at a line, sentence or word if possible."""
    return [*filter(None, map(str.strip, split_into_chunks(text, size, ("\n", ". ", " "))))]
