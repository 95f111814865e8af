"""Which messages may retell, in other words, what is missing from a session for privacy.

A summary covers all that its agent saw, whether or not we stored that. Clients and the service
share these pure functions.
"""

from enum import IntEnum

from msgspec.structs import replace

from recalletta.model import Message

FORGOTTEN_MARK = "[REDACTED:forgotten]"
# The types of all messages that `may_retell` can hold for.
TYPES = ("summary", "title", "todos", "plan")


class Gap(IntEnum):
    """What is missing from a session. A higher value rules out more messages. The values are stored."""

    NONE = 0
    TEXT = 1  # a tool's result, a forgotten string, or what has expired
    CALL = 2  # a tool call, which may be the one that wrote a to-do list
    SESSION = 3  # whole turns, which were paused, excluded or forgotten


def may_retell(message: Message, gap: Gap, *, has_lost_plan: bool) -> bool:
    """Return whether a message may retell a gap in its session, or in one that it continues.

    `has_lost_plan` says that the session carries out a plan that was made in turns that are missing.
    A title that the user gave is the user's own choice of words, and retells nothing.
    """
    match message.type:
        case "summary":
            return gap >= Gap.TEXT
        case "title":
            return gap >= Gap.TEXT and message.tool == "agent"
        case "todos":
            return gap >= Gap.CALL
    return message.type == "plan" and has_lost_plan


def make_erasure(message: Message) -> Message:
    """Return a retraction of a message that outranks it, and has every machine purge its text."""
    parser, redactor, position = message.revision
    revision = parser, min(redactor + 1, 2**62), position
    return replace(message, text="", tool=None, files=[], retracted=True, revision=revision)
