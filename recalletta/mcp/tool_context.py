"""The state that a tool's handler works with, and which projects its caller may see."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from recalletta import agents, times
from recalletta.actions.search import INDEX_WAIT_SECONDS
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.kb.agent_notes import Reader
from recalletta.mcp.caller import Caller
from recalletta.mcp.tool_declarations.tool import EVERY_PROJECT
from recalletta.model import Project, stable_id
from recalletta.search.index import Index, IndexNotWritable
from recalletta.store import background_import, projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import one_line

_MAX_SUGGESTED_PROJECTS = 20


@dataclass
class ToolContext:
    """The store, settings and caller of one tool call."""

    store: Store
    config: Config
    index: Index
    cwd: str
    running: tuple[str, ...]  # ids of the calling session and its parents, left out of results
    caller: Caller
    receipt: str = ""  # set by a tool that delivers mail, for the relay to record

    @cached_property
    def place(self) -> projects.WorkingFolder:
        """Return the repository or folder in which the caller works."""
        return projects.inspect_folder(self.config, self.cwd)

    @cached_property
    def project(self) -> Project | None:
        """Return the project of the caller's folder, or a private one that its session moved to."""
        stored = sessions.get_own(self.store, self.running[0]) if self.running else None
        here = projects.find_for_folder(self.store, self.place)
        if stored and not (here and here.is_private):
            moved_to = projects.get(self.store, stored.project)
            return moved_to if moved_to and moved_to.is_private else here
        return here

    @property
    def project_id(self) -> str | None:
        """Return the id of the caller's project, or None if its folder has none yet."""
        return self.project.id if self.project else None

    @property
    def reader(self) -> Reader:
        """Return the caller's folder and agent, as its relay or else its stored session names it."""
        stored = sessions.get_own(self.store, self.running[0]) if self.running else None
        return Reader(self.caller.agent or (stored.agent if stored else None), self.cwd)

    def ensure_project(self) -> Project:
        """Return the caller's project if it is private, or else its folder's, which is stored if
        new.
        """
        if self.project and self.project.is_private:
            return self.project
        return projects.register_folder(self.store, self.place)

    @cached_property
    def visible(self) -> Scope:
        """Return what the caller may see: nothing excluded, and no private project but its own."""
        return visibility.agent_scope(self.store, self.config, self.project)

    def update_index(self) -> bool:
        """Update the index. Return False if another process holds it, or the disk is full."""
        if background_import.is_running():
            return False
        try:
            return self.index.update(self.store, INDEX_WAIT_SECONDS)
        except IndexNotWritable:
            return False

    def build_scope(self, project: str = "", agent: str = "", when: str = "") -> Scope:
        """Return the scope of visible sessions that match a tool's filters, without the caller's
        own.

        An empty `project` means the caller's, or all if its folder is neither a project nor a
        repository. An empty `agent` or `when` filters nothing. An unknown value raises an error.
        """
        return replace(
            self.visible,
            project=self._resolve_project_filter(project.strip()),
            agent=self._resolve_agent(agent) if agent.strip() else None,
            when=times.parse_span(when) if when.strip() else None,
            hidden_sessions=self.visible.hidden_sessions + self.running,
        )

    def _resolve_agent(self, name: str) -> str:
        """Return the canonical name of an agent, or raise if it is unknown."""
        return sessions.find_agent_name(self.store, name) or agents.get_agent(name).name

    def _resolve_project_filter(self, name: str) -> str | None:
        """Return the id of the named project, or None for "all". Raise if the name is unknown.

        An empty name means the caller's project. If it has none, a repository gets an id that
        matches nothing, and any other folder gets None.
        """
        if name.lower() == EVERY_PROJECT:
            return None
        if name:
            return self._find_project(name).id
        if self.project:
            return self.project.id
        # A repository that we have never seen has no sessions. Other folders may concern any.
        return stable_id("no project") if self.place.checkout else None

    def _find_project(self, name: str) -> Project:
        """Return the visible project with this name or folder, or raise an error that lists the
        choices.
        """
        attempts = [] if name.split("/")[0] in (".", "..") else [name]
        # A folder is relative to the caller's working folder, which is not the daemon's.
        if os.path.isdir(folder := os.path.join(self.cwd, name)):
            attempts.append(folder)
        for attempt in attempts:
            with suppress(RecallettaError, OSError):
                return projects.resolve(
                    self.store, self.config, attempt, self.visible.hidden_projects
                )
        names = [
            p.name for p in projects.select(self.store) if p.id not in self.visible.hidden_projects
        ]
        raise RecallettaError(
            f"{one_line(name, 100)!r} does not name one project.",
            fix=f"use one of: {', '.join([EVERY_PROJECT, *names[:_MAX_SUGGESTED_PROJECTS]])}",
        )
