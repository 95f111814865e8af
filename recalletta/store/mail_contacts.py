"""Queries for the sessions on the user's other machines that mail can be sent to."""

from recalletta.model import Session
from recalletta.store import outbox, sessions
from recalletta.store.database import Store
from recalletta.store.replication import provenance


def list_remote_sessions(store: Store, active_since: int, limit: int) -> list[Session]:
    """Return the user's sessions from other machines that were active since a time or have mail,
    latest first.

    Subagents are left out. The list is empty unless this machine is logged in.
    """
    if not (account := outbox.ACCOUNT.get(store)):
        return []
    return sessions.select(
        store,
        f"""id IN ({provenance.PULLED_SESSIONS} AND account = ?) AND relation IS NOT 'subagent'
        AND {sessions.IS_OWN}
        AND (updated_at > ? OR id IN (SELECT sender FROM mail UNION SELECT recipient FROM mail))
        ORDER BY updated_at DESC LIMIT ?""",
        account["id"],
        active_since,
        limit,
    )


def list_unknown_senders(store: Store) -> list[tuple[str, str | None, int, int]]:
    """Return the senders of mail from other machines whose sessions are not stored here, latest
    first.

    Each is its session's id, its agent, and the times of its first and its last message. The list
    is empty unless this machine is logged in.
    """
    if not outbox.ACCOUNT.get(store):
        return []
    return store.rows(
        f"""SELECT sender, agent, min(sent_at), max(sent_at) FROM mail
        WHERE machine != ? AND sender IS NOT NULL
            AND sender NOT IN (SELECT id FROM sessions WHERE {sessions.IS_OWN})
        GROUP BY sender ORDER BY max(sent_at) DESC""",
        store.machine,
    )
