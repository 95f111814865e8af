"""What a call of the page has at hand."""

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
from recalletta.web.jobs import Dispatching, Indexing, Installing


@dataclass
class Shared:
    """What outlasts a call."""

    index: Index = field(default_factory=Index)
    indexing: Indexing = field(default_factory=Indexing)
    dispatching: Dispatching = field(default_factory=Dispatching)
    installing: Installing = field(default_factory=Installing)


@dataclass
class Desk:
    store: Store
    shared: Shared

    @cached_property
    def config(self) -> Config:
        return config.load()

    @cached_property
    def names(self) -> dict[str, str]:
        return projects.names(self.store)

    def project(self, key: str | None) -> Project | None:
        if key and not (found := projects.get(self.store, key)):
            raise RecallettaError("That project is not stored here any more.")
        return found if key else None

    def scope(self, project: str | None) -> sessions.Scope:
        """As in the commands, an isolated project shows only when it is chosen."""
        return projects.scope(self.store, self.project(project), None)

    def shown(self, session: Session) -> Json:
        return session_json(session, self.names.get(session.project, ""))

    def has_current_index(self) -> bool:
        """Catch up if that is quick, and else leave it going."""
        if self.shared.index.is_current(self.store):
            return True
        return self.shared.indexing.ask(wait=1) and self.shared.index.is_current(self.store)


def from_home(path: Path | str) -> str:
    path, home = Path(path), Path.home()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)
