"""The sessions that take part in mail: their projects, and who may see and reach whom."""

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
from recalletta.model import SHORT_ID, Json, Project, Session, stable_id
from recalletta.store import erasure, projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.text import one_line, storable

_MOST_ENDED = 20
_MOST_ELSEWHERE = 20
_UNKNOWN = Project(id=stable_id("unmet"), name="unknown")


@dataclass(frozen=True)
class Member:
    presence: Presence
    state: State
    project: Project
    stored: Session | None  # a session is live before any of it is stored

    @property
    def id(self) -> str:
        return self.presence.id

    @property
    def title(self) -> str:
        return self.stored.title if self.stored else ""

    @property
    def is_elsewhere(self) -> bool:
        return self.state == "unknown"

    @property
    def state_words(self) -> str:
        if self.is_elsewhere:
            return f"on another machine, active {times.ago(self.presence.seen_at)}"
        return self.state

    def json(self) -> Json:
        here = self.presence
        return {
            "id": self.id,
            "session_id": here.session_id,
            "agent": here.agent,
            "project": self.project.name,
            "project_id": self.stored and self.stored.project,
            "cwd": here.cwd,
            "title": self.title,
            "tags": self.stored.tags if self.stored else [],
            "state": self.state,
            "elsewhere": self.is_elsewhere,
            "started_at": times.iso(here.started_at),
            "updated_at": times.iso(here.seen_at),
        }


def require_enabled(config: Config) -> None:
    if not config.messages_enabled:
        raise RecallettaError(
            "Messages between sessions are turned off.",
            fix="the user can run `recalletta config set messages.enabled true`, then "
            "`recalletta init`",
        )


def may_pass(one: Project, other: Project) -> bool:
    """An agent's mail neither enters nor leaves a local-only or isolated project."""
    return one.id == other.id or not (one.is_private or other.is_private)


class Directory:
    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        self.policy = policy.current(store, config)
        self._projects: dict[str, Project] = {}

    def project_at(self, folder: str) -> Project:
        """The project of a folder, or a stand-in while nothing of it is stored."""
        if folder not in self._projects:
            where = projects.place(self.config, folder)
            key = where.remote or (where.checkout.main if where.checkout else where.root)
            found = projects.at(self.store, where)
            self._projects[folder] = found or Project(id=stable_id("unmet", key), name=where.name)
        return self._projects[folder]

    def member(self, here: Presence) -> Member | None:
        """None for a session that is paused, excluded or forgotten."""
        if not self.policy.allows(here.cwd) or self.is_forgotten(here.id):
            return None
        stored = sessions.own(self.store, here.id)
        project = projects.get(self.store, stored.project) if stored else None
        return Member(here, here.state(), project or self.project_at(here.cwd), stored)

    def may_hear(self, member: Member, sender: str) -> bool:
        """An excluded sender's presence goes at its next hook, so what is stored of it counts too."""
        here = presence.get(sender)
        if not here and (stored := sessions.own(self.store, sender)):
            if sessions.is_pulled(self.store, sender):  # its folder means nothing here
                return may_pass(self._member_elsewhere(stored).project, member.project)
            here = Presence(stored.agent, stored.session_id, stored.cwd, stored.started_at)
        if not here:
            return True
        return bool((other := self.member(here)) and may_pass(other.project, member.project))

    def is_forgotten(self, session: str) -> bool:
        return erasure.is_erased(self.store, session)

    @cached_property
    def members(self) -> list[Member]:
        """Those of this machine, the most recently active first."""
        return list(filter(None, map(self.member, presence.every())))

    @cached_property
    def everyone(self) -> list[Member]:
        """`members`, then those of the user's other machines."""
        if self.policy.paused:
            return []
        found = [*map(self._member_elsewhere, remote_sessions.list_recent(self.store))]
        found += (
            Member(one, "unknown", _UNKNOWN, None)
            for one in remote_sessions.list_unknown_senders(self.store)
        )
        far = [m for m in found if not (m.project.local_only or presence.get(m.id))]
        return self.members + far

    def _member_elsewhere(self, session: Session) -> Member:
        project = projects.get(self.store, session.project) or _UNKNOWN
        return Member(remote_sessions.make_presence(session), "unknown", project, session)

    def visible(self, own: Project, *, to_user: bool = False) -> list[Member]:
        """The sessions that can be seen from a project. Only the user sees other local-only ones."""
        return [
            member
            for member in self.everyone
            if member.project.id == own.id
            or not (member.project.isolated if to_user else member.project.is_private)
        ]

    def named(self, spelling: str, cwd: str, among: Collection[Member]) -> list[Member]:
        """Those of the project that `-r` names, of which nothing need be stored yet."""
        folder = os.path.join(cwd, os.path.expanduser(spelling := storable(spelling).strip()))
        fitting = {
            member.project.id
            for member in among
            if f"/{member.project.name}".lower().endswith(f"/{spelling.lower()}")
        }
        if len(fitting) != 1 and spelling and os.path.isdir(folder):
            fitting = {self.project_at(folder).id}
        elif len(fitting) != 1:
            fitting = set()
            with suppress(RecallettaError, OSError):
                fitting = {projects.find(self.store, self.config, spelling).id}
        return [member for member in among if member.project.id in fitting]

    def hosted(self, parent: int) -> list[Member]:
        """The live sessions of the nearest agent above a process."""
        host = agent_process.above(parent, agents.AGENTS.values())
        live = (member for member in self.members if member.state != "ended")
        return [m for m in live if host and m.presence.host and host.is_same(m.presence.host)]

    def caller(self, named: Collection[str], parent: int, claimed: str = "") -> Member | None:
        """The session that a command or a tool call comes from.

        `named` are the ids in its variables, which may be stale or inherited from an outer agent,
        so the nearest agent above `parent` comes first. `claimed` is what the model says. A few
        characters will not do, or it could guess its way into an isolated project's session.
        """
        hosted = self.hosted(parent)
        candidates = hosted or [member for member in self.members if member.state != "ended"]
        for found in (
            [member for member in candidates if member.id in named],
            _fitting(claimed, candidates) if len(claimed.strip()) >= SHORT_ID else [],
            [member for member in hosted if member.state == "working"],
            hosted,
        ):
            if len(found) == 1:
                return found[0]
        return None


def current(members: Collection[Member]) -> list[Member]:
    """The live sessions, then the latest of other machines, then the few that ended last."""
    lately = [m for m in members if m.presence.seen_at > times.now() - presence.QUIET]
    return [
        *(member for member in members if member.state in ("working", "idle")),
        *[member for member in lately if member.is_elsewhere][:_MOST_ELSEWHERE],
        *[member for member in lately if member.state == "ended"][:_MOST_ENDED],
    ]


def find(spelling: str, among: Collection[Member]) -> Member:
    """The session that an ID argument names: our id or the agent's, or a unique prefix."""
    if len(found := _fitting(spelling, among)) == 1:
        return found[0]
    quoted = repr(one_line(storable(spelling), 100))
    if found:
        ids = ", ".join(member.id[: SHORT_ID + 4] for member in found[:5])
        raise RecallettaError(f"{quoted} fits several sessions: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no live session {quoted}.", fix="recalletta sessions")


def _fitting(spelling: str, among: Collection[Member]) -> list[Member]:
    if not (wanted := spelling.strip()):
        return []
    exact = [member for member in among if wanted in (member.id, member.presence.session_id)]
    return exact or [
        member
        for member in among
        if member.id.startswith(wanted.lower()) or member.presence.session_id.startswith(wanted)
    ]
