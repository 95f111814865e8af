"""Who calls a tool, and what they may see."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from recalletta import agents, times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.mcp.tool_declarations.tool import EVERY_PROJECT
from recalletta.model import Project, stable_id
from recalletta.search.index import Index, NoRoom
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import one_line

_INDEX_WAIT = 3.0
_NAMED_PROJECTS = 20


@dataclass(frozen=True)
class Caller:
    """What a relay tells of itself, in a line of JSON before the protocol begins."""

    cwd: str = ""
    agent: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    parent: int = 0  # the process that started it

    def sessions(self, meta: Mapping[str, object]) -> tuple[str, ...]:
        """Our ids for the running session, as far as the environment and a call's `_meta` tell."""
        # An agent that was started from another one's shell inherits that one's variable.
        known = agents.AGENTS.get(self.agent)
        return tuple(
            stable_id(agent.name, own_id)
            for agent in ([known] if known else agents.AGENTS.values())
            for source, key in (
                (self.environment, agent.process.session_variable),
                (meta, agent.process.session_meta_key),
            )
            if key and isinstance(own_id := source.get(key), str)
        )


@dataclass
class Call:
    """What a tool works with during one call."""

    store: Store
    config: Config
    index: Index
    cwd: str
    running: tuple[str, ...]  # the calling session and its parents, which it already knows
    caller: Caller = Caller()
    receipt: str = ""  # set by a tool that hands mail over, for the relay to leave once it has

    @cached_property
    def place(self) -> projects.Place:
        return projects.place(self.config, self.cwd)

    @cached_property
    def project(self) -> Project | None:
        """The folder's project, unless the calling session has moved into a private one."""
        stored = sessions.own(self.store, self.running[0]) if self.running else None
        here = projects.at(self.store, self.place)
        if stored and not (here and here.is_private):
            moved_to = projects.get(self.store, stored.project)
            return moved_to if moved_to and moved_to.is_private else here
        return here

    def taken_project(self) -> Project:
        """The project to which the caller writes. Its folder becomes one if it is none yet."""
        if self.project and self.project.is_private:
            return self.project
        return projects.register(self.store, self.place)

    @cached_property
    def visible(self) -> Scope:
        """Nothing excluded, and no local-only or isolated project but the caller's own."""
        return visibility.for_agent(self.store, self.config, self.project)

    def catch_up(self) -> bool:
        """Bring the index up to date. False if another process is at it, or the disk is full."""
        try:
            return self.index.update(self.store, _INDEX_WAIT)
        except NoRoom:
            return False

    def scope(self, project: str = "", agent: str = "", when: str = "") -> Scope:
        """The sessions that a tool's filters choose: by default, this project's."""
        return replace(
            self.visible,
            project=self._chosen(project.strip()),
            agent=self._agent(agent) if agent.strip() else None,
            when=times.parse_span(when) if when.strip() else None,
            without=self.visible.without + self.running,
        )

    def _agent(self, spelling: str) -> str:
        return sessions.stored_agent(self.store, spelling) or agents.named(spelling).name

    def _chosen(self, spelling: str) -> str | None:
        if spelling.lower() == EVERY_PROJECT:
            return None
        if spelling:
            return self._named(spelling).id
        if self.project:
            return self.project.id
        # A repository that we have never seen has no sessions. Other folders may concern any.
        return stable_id("no project") if self.place.checkout else None

    def _named(self, spelling: str) -> Project:
        """A hidden project is refused in the same words as one that does not exist."""
        attempts = [] if spelling.split("/")[0] in (".", "..") else [spelling]
        # A folder is relative to the caller's working folder, which is not the daemon's.
        if os.path.isdir(folder := os.path.join(self.cwd, spelling)):
            attempts.append(folder)
        for attempt in attempts:
            with suppress(RecallettaError, OSError):
                return projects.find(self.store, self.config, attempt, self.visible.hidden)
        names = [p.name for p in projects.select(self.store) if p.id not in self.visible.hidden]
        raise RecallettaError(
            f"{one_line(spelling, 100)!r} does not name one project.",
            fix=f"use one of: {', '.join([EVERY_PROJECT, *names[:_NAMED_PROJECTS]])}",
        )
