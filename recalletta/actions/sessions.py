"""Reading stored sessions: their details, subagents, commits and message texts."""

from collections.abc import Iterable
from dataclasses import dataclass

from recalletta.config import Config
from recalletta.history import commits, digest, session_changes
from recalletta.history.digest import Digest
from recalletta.model import ROLES, Json, Message, Session, session_json
from recalletta.store import messages, projects, sessions, summaries
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import truncate_middle

_MAX_TOOL_CHARACTERS = 600


@dataclass(frozen=True)
class SessionDetails:
    """The facts that are shown above a session's messages."""

    digest: Digest
    summary: str | None  # written by a model
    subagents: list[Session]
    inherited: list[Message]  # of a fork: the messages that it took over from its parents


def load_details(store: Store, session: Session, visible: Scope) -> SessionDetails:
    """Return a session's digest, summary, subagents and, for a fork, inherited messages.

    A missing digest is built. Related sessions that are not `visible` are left out.
    """
    return SessionDetails(
        digest=digest.get_or_build(store, session.id),
        summary=summaries.get_latest(store, session.id),
        subagents=list_subagents(store, session, visible),
        inherited=messages.list_inherited(store, session, visible),
    )


def list_subagents(store: Store, session: Session, visible: Scope) -> list[Session]:
    """Return the session's subagents that are `visible`, oldest first."""
    return list(filter(visible.is_visible, sessions.list_subagents(store, session.id)))


def find_commits(
    store: Store, config: Config, session: Session, folder: str
) -> list[commits.CommitLink]:
    """Return the commits that a session made or led to. This runs git, and may take seconds.

    Git runs in the session's own folder, or else in `folder` if that belongs to the same project.
    """
    checkout = session_changes.find_checkout(store, config, session, folder)
    return commits.list_session_commits(store, checkout, session)


def display_text(message: Message, *, full: bool) -> str:
    """Return a message's text. Unless `full`, a long tool call or result loses its middle."""
    if ROLES[message.type] == "tool" and not full:
        return truncate_middle(message.text, _MAX_TOOL_CHARACTERS)
    return message.text


def describe_sessions(store: Store, listed: Iterable[Session]) -> list[Json]:
    """Return sessions as JSON, each with the name of its project."""
    names = projects.names_by_id(store)
    return [session_json(session, names.get(session.project, "")) for session in listed]
