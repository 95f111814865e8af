"""The removal of stored messages that may retell a forgotten session or string in other words.

Clients do the same in `recalletta.store.retellings`. The service does not wait for them, since the
machine that forgets may go offline, or be too old to know these messages.
"""

from msgspec.structs import replace

from recalletta import privacy_gaps
from recalletta.model import Session
from recalletta.privacy_gaps import Gap
from recalletta.text import one_line
from recalletta_service.storage import Records
from recalletta_service.sync.writer import Writer

_MAX_TITLE_LENGTH = 120


def retract(records: Records, writer: Writer, sessions: set[str], gap: Gap) -> None:
    """Retract the messages that may retell a gap in these sessions, also in those that continue them.

    The sessions themselves need not be stored. A title that came from such a message is replaced,
    and the text is purged from disk after the commit.
    """
    family = set(sessions)
    waiting = list(sessions)
    while waiting:
        earlier = waiting.pop()
        for column in ("fork_of", "subagent_of", "planned_in"):
            later = {each.id for each in records.find_sessions(column, earlier)} - family
            family |= later
            waiting += later
    for session in filter(None, map(records.get_session, sorted(family))):
        has_lost_plan = gap >= Gap.SESSION and session.planned_in in family
        _retract_in_session(records, writer, session, gap, has_lost_plan)


def _retract_in_session(
    records: Records, writer: Writer, session: Session, gap: Gap, has_lost_plan: bool
) -> None:
    """Retract one session's messages that may retell a gap, and replace a title that came from one."""
    stored = records.list_conversation(session.id)
    gone = [m for m in stored if privacy_gaps.may_retell(m, gap, has_lost_plan=has_lost_plan)]
    writer.put_messages([(privacy_gaps.make_erasure(message), "") for message in gone])
    records.erased |= bool(gone)
    if any(message.type in ("title", "plan") for message in gone):
        left = [message for message in stored if message not in gone]
        names = [m.text for m in left if m.type == "title"]
        names += [m.text for m in left if m.type in ("prompt", "task") and not m.undone]
        title = one_line(next(iter(names), ""), _MAX_TITLE_LENGTH)
        # Higher than the stored revision, and lower than that of a client's better title.
        writer.put(replace(session, title=title, revision=min(session.revision + 1, 2**62)))
