"""The directory of sessions that take part in mail, and who may see and write to whom."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from recalletta import agents, times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.mail import agent_process, presence, remote_sessions
from recalletta.mail.presence import Presence, State
from recalletta.model import SHORT_ID_LENGTH, Json, Project, Session, stable_id
from recalletta.store import erasure, projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.text import one_line, to_storable

_MAX_ENDED = 20
_MAX_REMOTE = 20
_UNKNOWN_PROJECT = Project(id=stable_id("unmet"), name="unknown")


@dataclass(frozen=True)
class Member:
    """A session in the mail directory, with its current state and its project."""

    presence: Presence
    state: State
    project: Project
    stored: Session | None  # a session is live before any of it is stored

    @property
    def id(self) -> str:
        """Return our id for the session."""
        return self.presence.id

    @property
    def title(self) -> str:
        """Return the session's title, or "" if none of the session is stored yet."""
        return self.stored.title if self.stored else ""

    @property
    def is_remote(self) -> bool:
        """Return whether the session is on another machine."""
        return self.state == "unknown"

    @property
    def state_label(self) -> str:
        """Return the session's state in words; for a remote session, when it was last active."""
        if self.is_remote:
            return f"on another machine, active {times.format_ago(self.presence.seen_at)}"
        return self.state

    def json(self) -> Json:
        """Return the session as the `sessions` command prints it with `--json`."""
        record = self.presence
        return {
            "id": self.id,
            "session_id": record.session_id,
            "agent": record.agent,
            "project": self.project.name,
            "project_id": self.stored and self.stored.project,
            "cwd": record.cwd,
            "title": self.title,
            "tags": self.stored.tags if self.stored else [],
            "state": self.state,
            "elsewhere": self.is_remote,
            "started_at": times.to_iso(record.started_at),
            "updated_at": times.to_iso(record.seen_at),
        }


def require_enabled(config: Config) -> None:
    """Raise RecallettaError if mail is turned off in the settings."""
    if not config.messages_enabled:
        raise RecallettaError(
            "Messages between sessions are turned off.",
            fix="the user can run `recalletta config set messages.enabled true`, then "
            "`recalletta init`",
        )


def may_exchange_mail(first: Project, second: Project) -> bool:
    """Return whether agents in two projects may write to each other.

    An agent's mail neither enters nor leaves a local-only or isolated project.
    """
    return first.id == second.id or not (first.is_private or second.is_private)


class SessionDirectory:
    """The sessions that can send and receive mail, under the current privacy policy."""

    def __init__(self, store: Store, config: Config) -> None:
        """Keep the store and the settings, and load the privacy policy as it is now."""
        self.store = store
        self.config = config
        self.policy = policy.load(store, config)
        self._projects: dict[str, Project] = {}

    def resolve_project(self, folder: str) -> Project:
        """Return a folder's project, or an unstored placeholder if it has none. The result is
        cached.
        """
        if folder not in self._projects:
            place = projects.inspect_folder(self.config, folder)
            key = place.remote or (place.checkout.main if place.checkout else place.root)
            found = projects.find_for_folder(self.store, place)
            self._projects[folder] = found or Project(
                id=stable_id("unmet", key), name=place.project_name
            )
        return self._projects[folder]

    def make_member(self, record: Presence) -> Member | None:
        """Return the member for a presence, or None if it is paused, excluded or forgotten."""
        if not self.policy.allows(record.cwd) or self.is_forgotten(record.id):
            return None
        stored = sessions.get_own(self.store, record.id)
        project = projects.get(self.store, stored.project) if stored else None
        return Member(
            record, record.detect_state(), project or self.resolve_project(record.cwd), stored
        )

    def may_receive_from(self, member: Member, sender: str) -> bool:
        """Return whether privacy lets a member get mail from the session whose id is `sender`.

        An unknown sender is allowed. A paused, excluded or forgotten one is not, nor is one in
        another project if either project is private. An excluded sender's presence is deleted at
        its next hook, so its stored session is checked too.
        """
        record = presence.get(sender)
        if not record and (stored := sessions.get_own(self.store, sender)):
            if sessions.is_pulled(self.store, sender):  # its folder means nothing here
                return may_exchange_mail(self._make_remote_member(stored).project, member.project)
            record = Presence(stored.agent, stored.session_id, stored.cwd, stored.started_at)
        if not record:
            return True
        other = self.make_member(record)
        return bool(other and may_exchange_mail(other.project, member.project))

    def is_forgotten(self, session: str) -> bool:
        """Return whether the user has had this session forgotten."""
        return erasure.is_erased(self.store, session)

    @cached_property
    def local_members(self) -> list[Member]:
        """Return the sessions of this machine, the most recently active first."""
        return list(filter(None, map(self.make_member, presence.list_all())))

    @cached_property
    def all_members(self) -> list[Member]:
        """Return this machine's sessions, then the user's remote ones; or none while paused."""
        if self.policy.paused:
            return []
        found = [*map(self._make_remote_member, remote_sessions.list_recent(self.store))]
        found += (
            Member(one, "unknown", _UNKNOWN_PROJECT, None)
            for one in remote_sessions.list_unknown_senders(self.store)
        )
        remote = [m for m in found if not (m.project.local_only or presence.get(m.id))]
        return self.local_members + remote

    def _make_remote_member(self, session: Session) -> Member:
        """Return the member for a session that was pulled from another machine."""
        project = projects.get(self.store, session.project) or _UNKNOWN_PROJECT
        return Member(remote_sessions.make_presence(session), "unknown", project, session)

    def list_visible(self, own: Project, *, to_user: bool = False) -> list[Member]:
        """Return the sessions of the project `own`, and of every other that is not isolated or
        local-only.

        With `to_user`, the sessions of local-only projects are included too.
        """
        return [
            member
            for member in self.all_members
            if member.project.id == own.id
            or not (member.project.isolated if to_user else member.project.is_private)
        ]

    def filter_by_project(self, name: str, cwd: str, among: Collection[Member]) -> list[Member]:
        """Return the members of the project with this name, folder (relative to `cwd`) or id.

        Nothing of the project need be stored yet. An unknown or ambiguous name gives [].
        """
        name = to_storable(name).strip()
        folder = os.path.join(cwd, os.path.expanduser(name))
        project_ids = {
            member.project.id
            for member in among
            if f"/{member.project.name}".lower().endswith(f"/{name.lower()}")
        }
        if len(project_ids) != 1 and name and os.path.isdir(folder):
            project_ids = {self.resolve_project(folder).id}
        elif len(project_ids) != 1:
            project_ids = set()
            with suppress(RecallettaError, OSError):
                project_ids = {projects.resolve(self.store, self.config, name).id}
        return [member for member in among if member.project.id in project_ids]

    def list_hosted(self, parent: int) -> list[Member]:
        """Return the live sessions of the nearest agent process at or above the process `parent`."""
        host = agent_process.find_nearest(parent, agents.AGENTS.values())
        live = (member for member in self.local_members if member.state != "ended")
        return [m for m in live if host and m.presence.host and host.is_same(m.presence.host)]

    def identify_caller(
        self, session_ids: Collection[str], parent: int, claimed: str = ""
    ) -> Member | None:
        """Return the live session that a command or a tool call comes from, or None if that is
        unclear.

        `session_ids` come from its environment, and may be stale or inherited from an outer agent,
        so the sessions of the nearest agent above the pid `parent` come first. `claimed` is the id
        that the model states. A few characters of it will not do, or a model could guess its way
        into an isolated project's session. Failing both, take that agent's only working session, or
        its only session.
        """
        hosted = self.list_hosted(parent)
        candidates = hosted or [member for member in self.local_members if member.state != "ended"]
        for found in (
            [member for member in candidates if member.id in session_ids],
            _match_id(claimed, candidates) if len(claimed.strip()) >= SHORT_ID_LENGTH else [],
            [member for member in hosted if member.state == "working"],
            hosted,
        ):
            if len(found) == 1:
                return found[0]
        return None


def select_current(members: Collection[Member]) -> list[Member]:
    """Return the live sessions, then up to 20 remote and 20 ended ones from the last day."""
    recent = [m for m in members if m.presence.seen_at > times.now() - presence.INACTIVE_AFTER]
    return [
        *(member for member in members if member.state in ("working", "idle")),
        *[member for member in recent if member.is_remote][:_MAX_REMOTE],
        *[member for member in recent if member.state == "ended"][:_MAX_ENDED],
    ]


def find_member(id_or_prefix: str, among: Collection[Member]) -> Member:
    """Return the one member whose id is or begins with this text, or raise RecallettaError."""
    if len(found := _match_id(id_or_prefix, among)) == 1:
        return found[0]
    quoted = repr(one_line(to_storable(id_or_prefix), 100))
    if found:
        ids = ", ".join(member.id[: SHORT_ID_LENGTH + 4] for member in found[:5])
        raise RecallettaError(f"{quoted} fits several sessions: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no live session {quoted}.", fix="recalletta sessions")


def _match_id(id_or_prefix: str, among: Collection[Member]) -> list[Member]:
    """Return the members whose id, ours or the agent's, equals this text or else begins with it."""
    if not (wanted := id_or_prefix.strip()):
        return []
    exact = [member for member in among if wanted in (member.id, member.presence.session_id)]
    return exact or [
        member
        for member in among
        if member.id.startswith(wanted.lower()) or member.presence.session_id.startswith(wanted)
    ]
