"""The user's sessions on other machines. All that is known of one is what it last stored or sent."""

from recalletta import times
from recalletta.mail.presence import Presence
from recalletta.model import Session
from recalletta.store import sessions
from recalletta.store.database import Store
from recalletta.store.replication import provenance

_REACHABLE = 7 * times.DAY
_MOST = 200


def recent(store: Store) -> list[Session]:
    """Those lately active, and those with mail here, the most recently active first."""
    if not (account := store.get("service")):
        return []
    return sessions.select(
        store,
        f"""id IN ({provenance.PULLED_SESSIONS} AND account = ?) AND relation IS NOT 'subagent'
        AND {sessions.OWN}
        AND (updated_at > ? OR id IN (SELECT sender FROM mail UNION SELECT recipient FROM mail))
        ORDER BY updated_at DESC LIMIT ?""",
        *(account["id"], times.now() - _REACHABLE, _MOST),
    )


def unmet(store: Store) -> list[Presence]:
    """Senders of whom nothing else has arrived: mail travels ahead of history."""
    if not store.get("service"):
        return []
    rows = store.rows(
        f"""SELECT sender, agent, min(sent_at), max(sent_at) FROM mail
        WHERE machine != ? AND sender IS NOT NULL
            AND sender NOT IN (SELECT id FROM sessions WHERE {sessions.OWN})
        GROUP BY sender ORDER BY max(sent_at) DESC""",
        store.machine,
    )
    return [_Unmet(agent or "agent", "", "", *at, named=sender) for sender, agent, *at in rows]


def presence_of(session: Session) -> Presence:
    facts = session.agent, session.session_id, session.cwd
    return Presence(*facts, session.started_at, session.updated_at)


class _Unmet(Presence, kw_only=True):
    named: str

    @property
    def id(self) -> str:
        return self.named
