"""The user's sessions on other machines, known only by what they last stored or sent."""

from recalletta import times
from recalletta.mail.presence import Presence
from recalletta.model import Session
from recalletta.store import mail_contacts
from recalletta.store.database import Store

_MAX_AGE = 7 * times.DAY
_MAX_SESSIONS = 200


def list_recent(store: Store) -> list[Session]:
    """Return the remote sessions that were active this week or have mail here, latest first."""
    return mail_contacts.list_remote_sessions(store, times.now() - _MAX_AGE, _MAX_SESSIONS)


def list_unknown_senders(store: Store) -> list[Presence]:
    """Return a presence for each remote sender whose mail has arrived ahead of its session."""
    return [
        _UnknownSender(agent or "agent", "", "", first_at, last_at, sender=sender)
        for sender, agent, first_at, last_at in mail_contacts.list_unknown_senders(store)
    ]


def make_presence(session: Session) -> Presence:
    """Return a presence that is made from a stored session, for one that has no presence file."""
    return Presence(
        session.agent, session.session_id, session.cwd, session.started_at, session.updated_at
    )


class _UnknownSender(Presence, kw_only=True):
    """The presence of a remote session of which only our own id is known, from its mail."""

    sender: str

    @property
    def id(self) -> str:
        """Return the id that the sender's mail gave, since it cannot be derived here."""
        return self.sender
