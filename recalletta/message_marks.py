"""The words with which a message is marked wherever it is shown as text."""

from recalletta.model import Message


def list_marks(message: Message) -> list[str]:
    """Return the words that set a message apart, such as "plan", "refused" or "undone"."""
    marks: list[str] = []
    if message.type in ("plan", "summary"):
        marks.append(message.type)
    if message.stopped:
        marks.append(message.stopped)
    elif message.failed:
        marks.append("failed")
    if message.undone:
        marks.append("undone")
    return marks
