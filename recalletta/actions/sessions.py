"""Reading stored sessions: their details, subagents, commits and message texts."""

from collections.abc import Iterable
from dataclasses import dataclass

from recalletta.config import Config
from recalletta.history import commits, digest, plans, pull_requests, session_changes
from recalletta.history.digest import Digest
from recalletta.model import ROLES, Json, Message, Session, session_json, sum_by_model
from recalletta.store import messages, projects, sessions, structure, summaries, titles
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import one_line, truncate_middle

_MAX_TOOL_CHARACTERS = 600


@dataclass(frozen=True)
class SessionDetails:
    """The facts that are shown above a session's messages."""

    digest: Digest
    summary: str | None  # written by a model
    subagents: list[Session]
    inherited: list[Message]  # of a fork: the messages that it took over from its parents


@dataclass(frozen=True)
class SessionStructure:
    """What an agent recorded about a session, beside its conversation."""

    name: str | None
    open_todos: list[str]
    pull_requests: list[str]
    planned_in: Session | None
    carried_out_in: list[Session]  # the sessions that carry out this one's plans

    def to_json(self) -> Json:
        """Return the fields that this adds to a session's JSON, with related sessions as ids."""
        return {
            "name": self.name,
            "open_todos": self.open_todos,
            "pull_requests": self.pull_requests,
            "carried_out_in": [session.id for session in self.carried_out_in],
            "planned_in": self.planned_in.id if self.planned_in else None,
        }


def load_structure(store: Store, session: Session, visible: Scope) -> SessionStructure:
    """Return a session's name, open to-dos, pull requests and the `visible` sessions of its plans."""
    source = plans.find_planning_session(store, session)
    implementing = plans.list_implementing_sessions(store, session)
    return SessionStructure(
        name=titles.get_name(store, session.id) or None,
        open_todos=structure.list_open_todos(store, session.id),
        pull_requests=pull_requests.list_addresses(store, session.id),
        planned_in=source if source and visible.is_visible(source) else None,
        carried_out_in=list(filter(visible.is_visible, implementing)),
    )


def format_usage(session: Session) -> list[str]:
    """Return a line for each model that a session used, with its tokens."""
    return [
        f"{one_line(total.model, 60) or 'unknown'}: {total.input_tokens:,} tokens in, "
        f"{total.output_tokens:,} out, {total.cache_read_tokens:,} read from cache, "
        f"{total.cache_write_tokens:,} written to it"
        for total in sum_by_model(session.usage)
    ]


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
