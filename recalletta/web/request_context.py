"""The state that the dashboard's API handlers work with."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from recalletta import config
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Json, Project, Session, session_json
from recalletta.search.index import Index
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.web.jobs import DispatchJob, IndexJob, InstallJob


@dataclass
class SharedState:
    """The index and the background jobs, which all requests share."""

    index: Index = field(default_factory=Index)
    index_job: IndexJob = field(default_factory=IndexJob)
    dispatch_job: DispatchJob = field(default_factory=DispatchJob)
    install_job: InstallJob = field(default_factory=InstallJob)


@dataclass
class RequestContext:
    """The store and settings of one API request, and the state shared between requests."""

    store: Store
    shared: SharedState

    @cached_property
    def config(self) -> Config:
        """Return the settings, loaded once for each request."""
        return config.load()

    @cached_property
    def project_names(self) -> dict[str, str]:
        """Map each project's id to its name."""
        return projects.names_by_id(self.store)

    def get_project(self, project_id: str | None) -> Project | None:
        """Return the project with this id, or None if no id is given. Raise if it is gone."""
        if not project_id:
            return None
        if project := projects.get(self.store, project_id):
            return project
        raise RecallettaError("That project is not stored here any more.")

    def get_project_id(self, project_id: str | None) -> str | None:
        """Return the id of the project that `get_project` finds, or None if no id is given."""
        project = self.get_project(project_id)
        return project.id if project else None

    def build_scope(self, project_id: str | None) -> sessions.Scope:
        """Return the scope of one project, or with None of all but the isolated projects."""
        return projects.make_scope(self.store, self.get_project(project_id), None)

    def session_json(self, session: Session) -> Json:
        """Return a session as JSON, with the name of its project."""
        return session_json(session, self.project_names.get(session.project, ""))

    def update_index(self) -> bool:
        """Start indexing if needed, wait up to a second, and return whether the index is current."""
        if self.shared.index.is_current(self.store):
            return True
        return self.shared.index_job.request_run(wait=1) and self.shared.index.is_current(
            self.store
        )


def abbreviate_home(path: Path | str) -> str:
    """Return a path with the user's home folder written as `~`."""
    path = Path(path)
    home = Path.home()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)
